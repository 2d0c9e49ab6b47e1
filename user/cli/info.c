// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "user/analysis/segments.h"
#include "user/cli/input.h"
#include "user/cli/json.h"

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
	json_object *providers;
	char format[32];
	char start[64];
};

static int by_name(const void *left, const void *right)
{
	const struct rt_event_kind *a = left, *b = right;

	return strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name);
}

static json_object *new_providers(const struct rt_trace *trace)
{
	json_object *providers = cli_allocated(json_object_new_object());
	struct rt_event_kind *kinds = cli_allocated(calloc(trace->kinds.count + 1, sizeof(*kinds)));
	size_t count = 0;

	for (uint32_t i = 0; i < trace->kinds.count; i++) {
		kinds[count] = rt_trace_kind(trace, i);
		count += kinds[count].count > 0;
	}
	qsort(kinds, count, sizeof(*kinds), by_name);
	for (size_t i = 0; i < count; i++) {
		const char *provider = kinds[i].provider;
		json_object *events =
			json_object_object_get(providers, provider)
				?: cli_json_add(providers, provider, json_object_new_object());

		cli_json_add(events, kinds[i].name, json_object_new_uint64(kinds[i].count));
	}
	free(kinds);
	return providers;
}

static void summarize(const struct rt_trace *trace, struct summary *summary)
{
	const struct nt_read_header *header = &trace->inputs[0]->header;
	struct tm date;
	size_t length;

	*summary = (struct summary){ trace, header, .segments = rt_segments_sum(trace),
				     .providers = new_providers(trace) };
	snprintf(summary->format, sizeof(summary->format), "nettrace %u", header->version);
	length = strftime(summary->start, sizeof(summary->start), "%FT%T",
			  gmtime_r(&header->start_utc.tv_sec, &date));
	snprintf(summary->start + length, sizeof(summary->start) - length, ".%03ldZ",
		 header->start_utc.tv_nsec / 1000000);
	for (size_t i = 0; i < trace->input_count; i++) {
		const struct nt_read_status *status = &trace->inputs[i]->status;

		summary->bytes += status->bytes;
		if (!summary->fault && status->ending > NT_COMPLETE)
			summary->fault = status;
	}
}

static void print_json(const struct summary *summary)
{
	const struct nt_read_header *header = summary->header;
	const struct rt_trace *trace = summary->trace;
	json_object *info = cli_allocated(json_object_new_object()), *keys;

	cli_json_add(info, "format", json_object_new_string(summary->format));
	cli_json_add(info, "complete", json_object_new_boolean(rt_trace_complete(trace)));
	if (summary->fault) {
		cli_json_add(info, "cause", json_object_new_string(summary->fault->cause));
		cli_json_add(info, "offset", json_object_new_uint64(summary->fault->offset));
	}
	if (trace->input_count > 1)
		cli_json_add(info, "files", json_object_new_uint64(trace->input_count));
	if (summary->segments.missing)
		cli_json_add(info, "missing_segments",
			     json_object_new_uint64(summary->segments.missing));
	if (summary->segments.earlier)
		cli_json_add(info, "earlier_segments",
			     json_object_new_uint64(summary->segments.earlier));
	cli_json_add(info, "bytes", json_object_new_uint64(summary->bytes));
	cli_json_add(info, "start_utc", json_object_new_string(summary->start));
	cli_json_add(info, "start_ns", json_object_new_uint64(header->start));
	cli_json_add(info, "duration_ns", json_object_new_int64(trace->end));
	cli_json_add(info, "events", json_object_new_uint64(trace->events));
	cli_json_add(info, "samples", json_object_new_uint64(trace->samples));
	cli_json_add(info, "lost", json_object_new_uint64(trace->lost));
	keys = cli_json_add(info, "header", json_object_new_object());
	for (size_t i = 0; i < header->key_count; i++)
		cli_json_add(keys, header->keys[i].name,
			     json_object_new_string(header->keys[i].value));
	cli_json_add(info, "providers", json_object_get(summary->providers));
	cli_json_print(info);
	putchar('\n');
	json_object_put(info);
}

static void print_providers(json_object *providers)
{
	json_object_object_foreach(providers, provider, events)
	{
		putchar('\n');
		rt_put_text(stdout, provider);
		putchar('\n');
		json_object_object_foreach(events, name, count)
		{
			printf("%15s  ", cli_count(json_object_get_uint64(count)));
			rt_put_text(stdout, name);
			putchar('\n');
		}
	}
}

static void print_text(const struct summary *summary)
{
	const struct nt_read_header *header = summary->header;
	const struct rt_trace *trace = summary->trace;

	printf("Format    %s, %s, %s\n", summary->format, cli_size(summary->bytes),
	       rt_trace_complete(trace) ? "complete" : "incomplete");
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
	for (size_t i = 0; i < header->key_count; i++) {
		printf("%-10s", i ? "" : "Header");
		rt_put_text(stdout, header->keys[i].name);
		fputs(": ", stdout);
		rt_put_text(stdout, header->keys[i].value);
		putchar('\n');
	}
	print_providers(summary->providers);
}

int cli_info(int argc, char **argv)
{
	static const struct option options[] = { { "json", no_argument, NULL, 'j' },
						 CLI_FILTER_OPTIONS };
	struct rt_trace trace = { .unnamed = true };
	struct cli_filter filter = { 0 };
	struct summary summary;
	bool json = false;

	while (cli_filter_option(&filter, argc, argv, "", options, help) != -1)
		json = true;
	if (cli_input_open(&trace, &filter, argv + optind))
		return CLI_FAILED;
	while (rt_trace_next(&trace))
		continue;
	cli_progress_hide();
	summarize(&trace, &summary);
	(json ? print_json : print_text)(&summary);
	json_object_put(summary.providers);
	return cli_input_close(&trace);
}
