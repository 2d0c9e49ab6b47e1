// SPDX-License-Identifier: MIT
/* Whether the trace has the times that --from and --to name, and in only one way. */
#include <sys/param.h>

#include "user/base/strview.h"
#include "user/tools/cli/input/input.h"

#define DAY_S 86400
#define PIPE_LENGTH (3600 * (int64_t)RT_SECOND) /* as a pipe's is not known beforehand */

/* 7:28 and 07:28:30 are times from the start, and times of day too. */
static bool as_time_of_day(struct cli_time time, struct tm *clock)
{
	const char *rest;

	*clock = (struct tm){ 0 };
	rest = time.kind == CLI_SINCE_START ? strptime(time.text, "%H:%M", clock) : NULL;
	if (rest && *rest == ':') {
		rest = strptime(rest, ":%S", clock);
		rest = rest && *rest == '.' ? rest + 1 + rt_strview_digits(rt_strview(rest + 1))
					    : rest;
	}
	return rest && !rt_strview(rest).length;
}

/* By a reading of its own, which skips the events. */
static int64_t measure(const struct rt_trace *trace)
{
	struct rt_trace again = { .filter.from = INT64_MAX, .unnamed = true, .in_turn = true };
	int64_t length = 0;

	for (size_t i = 0; i < trace->input_count; i++) {
		if (trace->inputs[i]->source)
			length = PIPE_LENGTH;
		else if (trace->inputs[i]->size)
			cli_allocated((void *)rt_trace_add(&again, trace->inputs[i]->name));
	}
	while (again.input_count && rt_trace_next(&again))
		continue;
	length = MAX(length, rt_trace_length(&again));
	rt_trace_close(&again);
	return length;
}

/* Whether a clock @east seconds ahead of UTC shows that while the trace runs, and if so when. */
static bool is_shown(const struct tm *clock, long east, time_t start, int64_t length, time_t *when)
{
	time_t earliest = start - 59; /* 07:28 is a whole minute */
	long second = clock->tm_hour * 3600L + clock->tm_min * 60L + clock->tm_sec;

	*when = earliest + (second - (earliest + east) % DAY_S + DAY_S) % DAY_S;
	return *when <= start + length / (int64_t)RT_SECOND + 1;
}

/* Such a time counts from the start only if the trace leaves it no other meaning. */
static int check_time_of_day(const char *flag, struct cli_time time, const struct rt_trace *trace)
{
	time_t start = trace->inputs[0]->header.start_utc.tv_sec, when;
	struct tm clock, local, date;
	int64_t length;
	char text[48];

	if (!as_time_of_day(time, &clock))
		return CLI_OK;
	length = measure(trace);
	localtime_r(&start, &local);
	if (is_shown(&clock, local.tm_gmtoff, start, length, &when)) {
		strftime(text, sizeof(text), "%FT%T", localtime_r(&when, &date));
	} else if (is_shown(&clock, 0, start, length, &when)) {
		strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&when, &date));
	} else if (time.ns > length && clock.tm_hour) {
		strftime(text, sizeof(text), "%FT%T", &local);
		return cli_fail(
			"%s %s is outside the trace, as a time of day and as a time from its start: it starts at %s and lasts %.3f s",
			flag, time.text, text, (double)length / 1e9);
	} else {
		return CLI_OK;
	}
	return cli_fail("%s %s may be a time of day or a time from the start; write %s or %.9gs",
			flag, time.text, text, (double)time.ns / 1e9);
}

int cli_range_check(const struct cli_filter *typed, const struct rt_trace *trace)
{
	const struct rt_filter *filter = &trace->filter;
	struct cli_time from = typed->from, to = typed->to;

	if (check_time_of_day("--from", from, trace) || check_time_of_day("--to", to, trace))
		return CLI_FAILED;
	if (filter->to < 0)
		return cli_fail(
			"--to %s is not after the trace's start, which 'ringtrace info' shows",
			to.text);
	if (to.kind && filter->to <= filter->from)
		return cli_fail("--to must be later than --from");
	return CLI_OK;
}

bool cli_range_missed(const struct rt_trace *trace)
{
	for (size_t i = 0; i < trace->input_count; i++) {
		const struct rt_input *input = trace->inputs[i];

		if (input->header.version && rt_trace_range(trace, input).from <= input->status.end)
			return false;
	}
	return trace->opened && !trace->error;
}
