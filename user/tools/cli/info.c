// SPDX-License-Identifier: MIT
/* `ringtrace info`: what a trace holds, and what it lost. */
#include <stdlib.h>
#include <string.h>

#include "user/tools/cli/input/input.h"
#include "user/trace/model/json.h"
#include "user/trace/model/segments.h"

static const char help[] =
	"Usage: ringtrace info [--json] [FILTER...] FILE...\n"
	"\n"
	"Sums up a trace: whether it is complete, what was lost, and its events by\n"
	"provider. FILE may be -.\n"
	"\n"
	"      --json             as one JSON object\n" CLI_FILTER_HELP;

/* The format, the start and the header are the earliest input's. */
struct summary {
	const struct rt_trace *trace;
	const struct nt_read_header *header;
	const struct nt_read_status *fault; /* the first, or NULL */
	uint64_t bytes;
	struct rt_segments segments;
	struct rt_event_kind *kinds; /* by name, and ending with a zeroed one */
	char format[32];
	char start[64];
};

static int by_name(const void *left, const void *right)
{
	const struct rt_event_kind *a = left, *b = right;

	return strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name);
}

static struct rt_event_kind *sorted_kinds(const struct rt_trace *trace)
{
	struct rt_event_kind *kinds = cli_allocated(calloc(trace->kinds.count + 1, sizeof(*kinds)));
	size_t count = 0;

	for (uint32_t i = 0; i < trace->kinds.count; i++)
		if (rt_trace_kind(trace, i).count)
			kinds[count++] = rt_trace_kind(trace, i);
	qsort(kinds, count, sizeof(*kinds), by_name);
	return kinds;
}

static bool is_of(const struct rt_event_kind *kind, const char *provider)
{
	return kind->count && !strcmp(kind->provider, provider);
}

static void summarize(const struct rt_trace *trace, struct summary *summary)
{
	const struct nt_read_header *header = &trace->inputs[0]->header;
	struct tm date;
	size_t length;

	*summary = (struct summary){ trace, header, rt_trace_fault(trace),
				     .segments = rt_segments_sum(trace),
				     .kinds = sorted_kinds(trace) };
	snprintf(summary->format, sizeof(summary->format), "nettrace %u", header->version);
	length = strftime(summary->start, sizeof(summary->start), "%FT%T",
			  gmtime_r(&header->start_utc.tv_sec, &date));
	snprintf(summary->start + length, sizeof(summary->start) - length, ".%03ldZ",
		 header->start_utc.tv_nsec / 1000000);
	for (size_t i = 0; i < trace->input_count; i++)
		summary->bytes += trace->inputs[i]->status.bytes;
}

static void put_providers(yajl_gen json, const struct rt_event_kind *kind)
{
	rt_json_object(json, "providers");
	while (kind->count) {
		rt_json_object(json, kind->provider);
		for (const char *provider = kind->provider; is_of(kind, provider); kind++)
			rt_json_unsigned(json, kind->name, kind->count);
		yajl_gen_map_close(json);
	}
	yajl_gen_map_close(json);
}

static void print_json(const struct summary *summary)
{
	const struct nt_read_header *header = summary->header;
	const struct rt_trace *trace = summary->trace;
	yajl_gen json = cli_allocated(rt_json_open(stdout));

	rt_json_object(json, NULL);
	rt_json_string(json, "format", summary->format);
	rt_json_bool(json, "complete", rt_trace_complete(trace));
	if (summary->fault) {
		rt_json_string(json, "cause", summary->fault->cause);
		rt_json_unsigned(json, "offset", summary->fault->offset);
	}
	if (trace->input_count > 1)
		rt_json_unsigned(json, "files", trace->input_count);
	if (summary->segments.missing)
		rt_json_unsigned(json, "missing_segments", summary->segments.missing);
	if (summary->segments.earlier)
		rt_json_unsigned(json, "earlier_segments", summary->segments.earlier);
	rt_json_unsigned(json, "bytes", summary->bytes);
	rt_json_string(json, "start_utc", summary->start);
	rt_json_unsigned(json, "start_ns", header->start);
	rt_json_signed(json, "duration_ns", trace->end);
	rt_json_unsigned(json, "events", trace->events);
	rt_json_unsigned(json, "samples", trace->samples);
	rt_json_unsigned(json, "lost", trace->lost);
	rt_json_object(json, "header");
	for (size_t i = 0; i < header->key_count; i++)
		rt_json_string(json, header->keys[i].name, header->keys[i].value);
	yajl_gen_map_close(json);
	put_providers(json, summary->kinds);
	yajl_gen_map_close(json);
	yajl_gen_free(json);
	putchar('\n');
}

static void print_providers(const struct rt_event_kind *kind)
{
	while (kind->count) {
		putchar('\n');
		rt_put_line(stdout, "%s", kind->provider);
		for (const char *provider = kind->provider; is_of(kind, provider); kind++)
			rt_put_line(stdout, "%15s  %s", cli_count(kind->count), kind->name);
	}
}

/* What follows --to may not have been read. */
static const char *wholeness(const struct rt_trace *trace)
{
	if (!rt_trace_complete(trace))
		return "incomplete";
	return trace->filter.to ? "sound up to --to" : "complete";
}

static void print_text(const struct summary *summary)
{
	const struct nt_read_header *header = summary->header;
	const struct rt_trace *trace = summary->trace;

	printf("Format    %s, %s, %s\n", summary->format, cli_size(summary->bytes),
	       wholeness(trace));
	if (trace->input_count > 1)
		printf("Files     %s\n", cli_count(trace->input_count));
	if (summary->segments.missing || summary->segments.earlier)
		printf("Segments  %s missing, %s earlier\n", cli_count(summary->segments.missing),
		       cli_count(summary->segments.earlier));
	printf("Start     %s\n", summary->start);
	printf("Duration  %.3f s\n", (double)trace->end / 1e9);
	printf("Events    %s\n", cli_count(trace->events));
	printf("Samples   %s\n", cli_count(trace->samples));
	printf("Lost      %s\n", cli_count(trace->lost));
	for (size_t i = 0; i < header->key_count; i++)
		rt_put_line(stdout, "%-10s%s: %s", i ? "" : "Header", header->keys[i].name,
			    header->keys[i].value);
	print_providers(summary->kinds);
}

int cli_info(int argc, char **argv)
{
	struct rt_trace trace = { .unnamed = true };
	struct cli_filter filter = { 0 };
	struct summary summary;
	bool json = false;

	while (cli_filter_option(&filter, argc, argv, help))
		json = true;
	if (cli_input_open(&trace, &filter, argv + optind))
		return CLI_FAILED;
	while (rt_trace_next(&trace))
		continue;
	cli_line_hide();
	if (cli_range_missed(&trace))
		return cli_input_close(&trace);
	summarize(&trace, &summary);
	(json ? print_json : print_text)(&summary);
	free(summary.kinds);
	return cli_input_close(&trace);
}
