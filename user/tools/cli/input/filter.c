// SPDX-License-Identifier: MIT
/* The filters, as people type them. */
#include <stdlib.h>
#include <string.h>

#include "user/base/strview.h"
#include "user/protocol/options/providers.h"
#include "user/tools/cli/input/input.h"
#include "user/trace/model/date.h"

#define SPACE " \t\r\n"
#define MAX_SPAN_NAMES_SIZE 65536
#define DIGITS "0123456789"
#define LEAST_UNIX_TIME 1000000000 /* in seconds; no trace lasts for 31 years */

static struct cli_time parse_time(const char *command, const char *flag, const char *typed)
{
	static const char *const faults[] = {
		[RT_DATE_MALFORMED] =
			"takes a time from the trace's start, such as 1.5s, 200ms or 1m30s, or a date, such as 2025-03-01T14:05:00Z",
		[RT_DATE_NONEXISTENT] = "takes a day and a time that exist",
		[RT_DATE_AMBIGUOUS] =
			"takes a zone, such as Z or +01:00, in the hour that the end of daylight saving repeats",
	};
	const char *text = rt_strview(typed).text;
	struct cli_time time = { *text == '+' ? CLI_SINCE_FROM : CLI_SINCE_START, .text = text };
	enum rt_date_fault fault = RT_DATE_MALFORMED;

	if (!rt_strview_ns(rt_strview(text + (*text == '+')), &time.ns)) {
		time.kind = CLI_DATE;
		fault = rt_date_parse(text, true, &time.ns);
	} else if (time.ns / RT_SECOND < LEAST_UNIX_TIME) {
		fault = RT_DATE_SOUND;
	}
	if (fault)
		exit(cli_wrong_call(command, "%s %s; not '%s'", flag, faults[fault], typed));
	return time;
}

static void parse_ids(const char *command, const char *flag, uint64_t *ids, size_t *count)
{
	struct rt_strview rest = rt_strview(optarg);

	do {
		struct rt_strview word = rt_strview_split(&rest, "," SPACE);

		if (!word.length || word.length > 19 || strspn(word.text, DIGITS) != word.length)
			exit(cli_wrong_call(command,
					    "%s takes numbers, such as 412 or 412,415; not '%s'",
					    flag, optarg));
		if (*count == CLI_MAX_IDS)
			exit(cli_wrong_call(command, "%s takes at most %d ids", flag, CLI_MAX_IDS));
		ids[(*count)++] = strtoull(word.text, NULL, 10);
	} while (rest.length);
}

/* All arguments but a list of ids say how to record. */
static const char *check_arguments(const char *list)
{
	struct rt_provider_entry entry;

	for (struct rt_strview rest = rt_strview(list); rt_providers_next(&rest, &entry);) {
		struct rt_strview first = rt_strview_split(&entry.arguments, ";");

		if (entry.arguments.length ||
		    !rt_strview_in(rt_strview_split(&first, "="), ",only-ids,skip-ids"))
			return "no argument but one only-ids or skip-ids, when a trace is read";
	}
	return NULL;
}

/* The flag may be repeated. */
static void parse_providers(const char *command, struct rt_filter *filter)
{
	static char list[RT_MAX_PROVIDERS_SIZE + 1];
	size_t length = filter->providers ? strlen(list) : 0;
	const char *wanted;

	snprintf(list + length, sizeof(list) - length, "%s%s", length ? "," : "", optarg);
	wanted = rt_providers_check(list) ?: check_arguments(list);
	if (wanted)
		exit(cli_wrong_call(command, "--providers takes %s; not '%s'", wanted, optarg));
	filter->providers = list;
}

/* The flag may be repeated. */
static void parse_spans(const char *command, struct rt_filter *filter)
{
	static char list[MAX_SPAN_NAMES_SIZE];
	size_t length = filter->spans == list ? strlen(list) : 0, room = sizeof(list) - length;

	if (!rt_strview(optarg).length)
		exit(cli_wrong_call(command,
				    "--span takes a span's name; 'report --spans' lists them"));
	if ((size_t)snprintf(list + length, room, "%s%s", length ? "," : "", optarg) >= room)
		exit(cli_wrong_call(command, "--span takes %d bytes of names at most",
				    MAX_SPAN_NAMES_SIZE - 1));
	filter->spans = list;
}

/* A bare 50 could mean seconds, as in --from, or milliseconds. */
static void parse_slowness(const char *command, struct rt_filter *filter)
{
	if (!rt_strview_ns(rt_strview(optarg), &filter->slower_than) ||
	    (filter->slower_than && !optarg[strspn(optarg, DIGITS SPACE ".")]))
		exit(cli_wrong_call(
			command,
			"--slower-than takes a time with its unit, such as 50ms or 1.5s; not '%s'",
			optarg));
	filter->spans = filter->spans ?: "*";
}

static void check_call(const struct cli_filter *filter, int argc, char **argv)
{
	const struct cli_time *from = &filter->from, *to = &filter->to;
	bool comparable =
		to->kind != CLI_SINCE_FROM && (from->kind == CLI_DATE) == (to->kind == CLI_DATE);

	if (to->kind && to->ns <= (comparable ? from->ns : 0))
		exit(cli_wrong_call(argv[0], "--to must be later than %s",
				    from->kind ? "--from" : "the start"));
	if (optind == argc)
		exit(cli_wrong_call(argv[0], "%s needs a trace file", argv[0]));
}

const char *cli_filter_option(struct cli_filter *filter, int argc, char **argv, const char *help)
{
	for (const char *option; (option = cli_next_option(argc, argv, help));)
		if (cli_is(option, "--from"))
			filter->from = parse_time(argv[0], option, optarg);
		else if (cli_is(option, "--to"))
			filter->to = parse_time(argv[0], option, optarg);
		else if (cli_is(option, "--pid"))
			parse_ids(argv[0], option, filter->pids, &filter->rest.pid_count);
		else if (cli_is(option, "--tid"))
			parse_ids(argv[0], option, filter->tids, &filter->rest.tid_count);
		else if (cli_is(option, "--providers"))
			parse_providers(argv[0], &filter->rest);
		else if (cli_is(option, "--span"))
			parse_spans(argv[0], &filter->rest);
		else if (cli_is(option, "--slower-than"))
			parse_slowness(argv[0], &filter->rest);
		else if (cli_is(option, "--no-waiting"))
			filter->rest.no_waiting = true;
		else if (cli_is(option, "--no-inline"))
			filter->rest.no_inline = true;
		else
			return option;
	check_call(filter, argc, argv);
	return NULL;
}

static int64_t bound_of(struct cli_time time, const struct rt_trace *trace, int64_t from)
{
	if (time.kind == CLI_DATE)
		return rt_trace_bound_at(trace, time.ns);
	return time.kind == CLI_SINCE_FROM ? rt_saturate((__int128)from + time.ns) : time.ns;
}

void cli_filter_apply(const struct cli_filter *filter, struct rt_trace *trace)
{
	int64_t from = bound_of(filter->from, trace, 0);
	struct cli_time to = filter->to;

	trace->filter = filter->rest;
	trace->filter.from = from;
	trace->filter.to = to.kind ? bound_of(to, trace, from) ?: -1 : 0;
	trace->filter.from_is_date = filter->from.kind == CLI_DATE;
	trace->filter.to_is_date = (to.kind == CLI_SINCE_FROM ? filter->from : to).kind == CLI_DATE;
	trace->filter.pids = filter->pids;
	trace->filter.tids = filter->tids;
}
