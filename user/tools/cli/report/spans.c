// SPDX-License-Identifier: MIT
/* `ringtrace report --spans`. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "user/tools/cli/report/report.h"
#include "user/trace/model/span_times.h"

#define MAX_SLOWEST 100000

static void print_time(uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double time = (double)ns;
	int unit = 0;

	for (; unit < 3 && time >= 999.5; unit++)
		time /= 1000;
	printf(" %6.*f %-2s",
	       !unit || time >= 99.95 ? 0
	       : time >= 9.995	      ? 1
				      : 2,
	       time, units[unit]);
}

static void print_summary(const struct rt_trace *trace, const struct rt_span_times *times)
{
	if (times->count || times->unfinished)
		printf("%s finished span%s\n", cli_count(times->count),
		       times->count == 1 ? "" : "s");
	else
		printf("This trace has %s.\n",
		       rt_filter_is_set(&trace->filter)
			       ? "no spans that pass the filters"
			       : "no spans; a program starts one with ringtrace_scope()");
	if (times->unfinished)
		printf("Unfinished: %s. They have a start and no stop, and are not counted below.\n",
		       cli_count(times->unfinished));
	if (times->spans.unstarted)
		printf("Stops without a start: %s. They began earlier, or the start was lost; a stop tells its time, so they are counted.\n",
		       cli_count(times->spans.unstarted));
	if (trace->lost)
		printf("Events and samples lost: %s. Spans among them are missing here.\n",
		       cli_count(trace->lost));
	if (!rt_trace_complete(trace))
		puts("The trace is incomplete.");
}

static void print_rows(const struct rt_span_times *times, size_t most)
{
	printf("\n%11s %9s %9s %9s %9s  Span\n", "Count", "p50", "p99", "Max", "Total");
	for (size_t i = 0; i < MIN(rt_count(&times->rows), most); i++) {
		const struct rt_span_row *row = &times->rows.items[i];

		printf("%11s", cli_count(row->count));
		print_time(row->p50);
		print_time(row->p99);
		print_time(row->max);
		print_time(row->total);
		rt_put_line(stdout, "  %s", row->name);
	}
	cli_print_more(rt_count(&times->rows), most);
}

static void print_slowest(const struct rt_span_times *times)
{
	printf("\nThe slowest:\n%10s %13s %8s  %-32s  Span\n", "Time", "Start (s)", "Thread",
	       "Trace id");
	rt_each(span, &times->slowest) {
		print_time(span->duration);
		rt_put_line(stdout, " %13.6f %8" PRIu64 "  %s  %s", (double)span->start / 1e9,
			    span->tid, span->trace_id, span->name);
	}
}

int cli_report_spans(struct rt_trace *trace, size_t rows, size_t slowest)
{
	struct rt_span_times times = { .most_slowest = MIN(slowest, MAX_SLOWEST) };
	const struct nt_read_event *event;
	int err;

	while ((event = rt_trace_next(trace)))
		rt_span_times_take(&times, event);
	cli_line_hide();
	err = rt_span_times_finish(&times);
	if (err)
		cli_fail("cannot sum the spans: %s", strerror(-err));
	else if (!cli_range_missed(trace))
		print_summary(trace, &times);
	if (!err && times.count) {
		print_rows(&times, rows);
		print_slowest(&times);
	}
	rt_span_times_free(&times);
	return err ? CLI_FAILED : CLI_OK;
}
