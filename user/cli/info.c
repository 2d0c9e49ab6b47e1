// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "user/cli/cli.h"
#include "user/cli/input.h"
#include "user/cli/json.h"

static const char help[] =
	"Usage: ringtrace info [--json] FILE\n"
	"\n"
	"Sums up a trace: whether it is complete, what was lost, and its events by\n"
	"provider. FILE may be -.\n"
	"\n"
	"      --json  as one JSON object\n";

struct summary {
	const struct rt_trace *trace;
	const struct nt_read_header *header;
	const struct nt_read_status *status;
	int64_t duration;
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
	uint32_t count = trace->kinds.count;
	struct rt_event_kind *kinds = cli_allocated(calloc(count + 1, sizeof(*kinds)));

	for (uint32_t i = 0; i < count; i++)
		kinds[i] = rt_trace_kind(trace, i);
	qsort(kinds, count, sizeof(*kinds), by_name);
	for (uint32_t i = 0; i < count; i++) {
		const char *provider = kinds[i].provider;
		json_object *events =
			json_object_object_get(providers, provider)
				?: cli_json_add(providers, provider, json_object_new_object());

		cli_json_add(events, kinds[i].name, json_object_new_uint64(kinds[i].count));
	}
	free(kinds);
	return providers;
}

static void summarize(struct rt_trace *trace, struct summary *summary)
{
	const struct nt_read_header *header = &trace->inputs[0]->header;
	struct tm date;
	size_t length;

	*summary = (struct summary){ trace, header, .status = &trace->inputs[0]->status };
	snprintf(summary->format, sizeof(summary->format), "nettrace %u", header->version);
	length = strftime(summary->start, sizeof(summary->start), "%FT%T",
			  gmtime_r(&header->start_utc.tv_sec, &date));
	snprintf(summary->start + length, sizeof(summary->start) - length, ".%03ldZ",
		 header->start_utc.tv_nsec / 1000000);
	while (rt_trace_next(trace))
		continue;
	summary->duration = trace->end;
	summary->providers = new_providers(trace);
}

static void print_json(const struct summary *summary)
{
	const struct nt_read_header *header = summary->header;
	const struct nt_read_status *status = summary->status;
	json_object *info = cli_allocated(json_object_new_object()), *keys;

	cli_json_add(info, "format", json_object_new_string(summary->format));
	cli_json_add(info, "complete", json_object_new_boolean(status->ending == NT_COMPLETE));
	if (status->ending != NT_COMPLETE) {
		cli_json_add(info, "cause", json_object_new_string(status->cause));
		cli_json_add(info, "offset", json_object_new_uint64(status->offset));
	}
	cli_json_add(info, "bytes", json_object_new_uint64(status->bytes));
	cli_json_add(info, "start_utc", json_object_new_string(summary->start));
	cli_json_add(info, "start_ns", json_object_new_uint64(header->start));
	cli_json_add(info, "duration_ns", json_object_new_int64(summary->duration));
	cli_json_add(info, "events", json_object_new_uint64(summary->trace->events));
	cli_json_add(info, "samples", json_object_new_uint64(summary->trace->samples));
	cli_json_add(info, "lost", json_object_new_uint64(status->lost));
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
		cli_put_text(stdout, provider);
		putchar('\n');
		json_object_object_foreach(events, name, count)
		{
			printf("%15s  ", cli_count(json_object_get_uint64(count)));
			cli_put_text(stdout, name);
			putchar('\n');
		}
	}
}

static void print_text(const struct summary *summary)
{
	const struct nt_read_header *header = summary->header;
	const struct nt_read_status *status = summary->status;

	printf("Format    %s, %s, %s\n", summary->format, cli_size(status->bytes),
	       status->ending == NT_COMPLETE ? "complete" : "incomplete");
	printf("Start     %s\n", summary->start);
	printf("Duration  %.3f s\n", (double)summary->duration / 1e9);
	printf("Events    %s\n", cli_count(summary->trace->events));
	printf("Samples   %s\n", cli_count(summary->trace->samples));
	printf("Lost      %s\n", cli_count(status->lost));
	for (size_t i = 0; i < header->key_count; i++) {
		printf("%-10s", i ? "" : "Header");
		cli_put_text(stdout, header->keys[i].name);
		fputs(": ", stdout);
		cli_put_text(stdout, header->keys[i].value);
		putchar('\n');
	}
	print_providers(summary->providers);
}

int cli_info(int argc, char **argv)
{
	static const struct option options[] = { { "json", no_argument, NULL, 'j' }, { 0 } };
	struct summary summary;
	struct rt_trace trace = { .unnamed = true };
	bool json = false;

	while (cli_option(argc, argv, "", options, help) != -1)
		json = true;
	if (cli_input_open(&trace, (char *[]){ (char *)cli_only_file(argc, argv), NULL }))
		return CLI_FAILED;
	summarize(&trace, &summary);
	(json ? print_json : print_text)(&summary);
	json_object_put(summary.providers);
	return cli_input_close(&trace);
}
