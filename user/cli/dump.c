// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "user/cli/cli.h"
#include "user/cli/input.h"
#include "user/cli/json.h"

static const char help[] =
	"Usage: ringtrace dump [--json] FILE\n"
	"\n"
	"Prints a trace's events in time order: seconds from the start, pid/tid, CPU,\n"
	"provider/event and fields, then the stack, leaf first. FILE may be -.\n"
	"\n"
	"      --json  one JSON object a line\n";

static json_object *new_payload(const struct nt_read_event *event)
{
	json_object *bytes = cli_allocated(json_object_new_array());

	for (size_t i = 0; i < event->size; i++)
		cli_json_add(bytes, NULL, json_object_new_int(event->payload[i]));
	return bytes;
}

static void print_json(const struct rt_names *names, const struct nt_read_event *event,
		       json_object *fields, bool whole)
{
	json_object *row = cli_allocated(json_object_new_object()), *stack;
	struct rt_frame frame;
	char spare[32];

	cli_json_add(row, "time_ns", json_object_new_int64(event->time));
	cli_json_add(row, "pid", json_object_new_uint64(event->thread->pid));
	cli_json_add(row, "tid", json_object_new_uint64(event->thread->tid));
	cli_json_add(row, "cpu", json_object_new_int((int32_t)event->cpu));
	cli_json_add(row, "provider", json_object_new_string(event->schema->provider));
	cli_json_add(row, "event", json_object_new_string(rt_event_name(event->schema, spare)));
	cli_json_add(row, "fields", json_object_get(fields));
	if (!whole)
		cli_json_add(row, "payload", new_payload(event));
	stack = cli_json_add(row, "stack", json_object_new_array());
	for (size_t i = 0; i < event->stack->depth; i++) {
		rt_names_frame(names, event->thread->pid, event->stack->frames[i], &frame);
		cli_json_add(stack, NULL, json_object_new_string(frame.function));
	}
	cli_json_print(row);
	putchar('\n');
	json_object_put(row);
}

static void print_stack(const struct rt_names *names, const struct nt_read_event *event)
{
	struct rt_frame frame;

	for (size_t i = 0; i < event->stack->depth; i++) {
		rt_names_frame(names, event->thread->pid, event->stack->frames[i], &frame);
		printf("%16s", "");
		cli_put_text(stdout, frame.function);
		if (frame.function != frame.spare && *frame.module) {
			fputs(" (", stdout);
			cli_put_text(stdout, frame.module);
			putchar(')');
		}
		putchar('\n');
	}
}

static void print_text(const struct rt_names *names, const struct nt_read_event *event,
		       json_object *fields, bool whole)
{
	char spare[32];

	printf("%14.9f %7" PRIu64 "/%-7" PRIu64 " [%03d] ", (double)event->time / 1e9,
	       event->thread->pid, event->thread->tid, (int32_t)event->cpu);
	cli_put_text(stdout, event->schema->provider);
	putchar('/');
	cli_put_text(stdout, rt_event_name(event->schema, spare));
	json_object_object_foreach(fields, name, value)
	{
		putchar(' ');
		cli_put_text(stdout, name);
		putchar('=');
		cli_json_print(value);
	}
	if (!whole) {
		fputs(" payload:", stdout);
		for (size_t i = 0; i < event->size; i++)
			printf("%02x", event->payload[i]);
	}
	putchar('\n');
	print_stack(names, event);
}

int cli_dump(int argc, char **argv)
{
	static const struct option options[] = { { "json", no_argument, NULL, 'j' }, { 0 } };
	const struct nt_read_event *event;
	struct nt_buffer scratch = { 0 };
	struct rt_trace trace = { 0 };
	bool json = false, whole;

	while (cli_option(argc, argv, "", options, help) != -1)
		json = true;
	if (cli_input_open(&trace, (char *[]){ (char *)cli_only_file(argc, argv), NULL }))
		return CLI_FAILED;
	while (!ferror(stdout) && (event = rt_trace_next(&trace))) {
		json_object *fields = cli_json_fields(event, &scratch, &whole);

		(json ? print_json : print_text)(&trace.input->names, event, fields, whole);
		json_object_put(fields);
	}
	nt_buffer_free(&scratch);
	return cli_input_close(&trace);
}
