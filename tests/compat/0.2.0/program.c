// SPDX-License-Identifier: MIT
/*
 * Uses each struct and macro that version 0.2.0 added. Do not edit: it stands for programs that
 * are already built. With an argument it writes so many steps instead, and is then killed.
 */
#include <errno.h>
#include <ringtrace.h>
#include <ringtrace_reader.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

RINGTRACE_PROVIDER(old, "Compat");
RINGTRACE_EVENT(old, step, 1, RINGTRACE_INFO, 0x1, (u32, n), (str, text));
RINGTRACE_EVENT(old, state, 2, RINGTRACE_INFO, 0x1, (str, region), (u32, level), (u64, keywords));
RINGTRACE_SPAN(old, request, 10, RINGTRACE_INFO, 0x1, (str, path));
RINGTRACE_SPAN(old, query, 12, RINGTRACE_INFO, 0x1, (u32, rows));
RINGTRACE_SUM(old, orders, "Orders", "");
RINGTRACE_GAUGE(old, depth, "Depth", "m");

#define CHECK(condition) check(condition, #condition)

static void check(bool holds, const char *condition)
{
	if (!holds) {
		fprintf(stderr, "not so: %s\n", condition);
		exit(1);
	}
}

static void on_request(void *context, const struct ringtrace_request *request)
{
	const char *region = ringtrace_request_argument(request, "region");

	if (region && request->command == RINGTRACE_COMMAND_ENABLE) {
		CHECK(!strcmp(request->provider, context) && request->argument_count >= 1);
		CHECK(!strcmp(request->arguments->value, region));
		ringtrace_emit(old, state, region, request->level, request->keywords);
	}
}

RINGTRACE_CALLBACK(old, on_request, "Compat");

static void use_spans(void)
{
	char header[RINGTRACE_TRACEPARENT_SIZE];
	struct ringtrace_context parent;
	struct ringtrace_span span[2];

	memset(span, 0xa5, sizeof(span));
	CHECK(!ringtrace_context_parse(&parent,
				       "00-0123456789abcdef0123456789abcdef-1122334455667788-01"));
	CHECK(parent.trace_id[0] == 0x01 && parent.trace_flags == 1);
	ringtrace_span_start_from(span, &parent, old, request, "/cart");
	{
		ringtrace_scope(old, query, 7);
		ringtrace_emit_related(&span->context.activity, old, step, 1, "within");
	}
	CHECK(!ringtrace_context_format(&span->context, header));
	CHECK(!strncmp(header, "00-0123456789abcdef0123456789abcdef-", 36));
	CHECK(!ringtrace_span_stop(span) && *(unsigned char *)&span[1] == 0xa5);
}

static void use_run_time_events(void)
{
	struct ringtrace_provider_options named = { .size = sizeof(named), .name = "Compat" };
	struct ringtrace_field field = { "n", RINGTRACE_TYPE_U16 };
	struct ringtrace_event_options made = { sizeof(made), "made", 20, RINGTRACE_INFO,
						0x1,	      &field, 1 };
	struct ringtrace_value values[] = { { "word", RINGTRACE_TYPE_STR, "late", 4 },
					    { "n", RINGTRACE_TYPE_U8, "\5", 1 } };
	struct ringtrace_provider_handle *provider;
	struct ringtrace_event_handle *event;

	ringtrace_emit_dynamic(old, "site", RINGTRACE_INFO, 0x1, (i32, n, -3), (str, word, "here"));
	CHECK(!ringtrace_provider_create(&named, &provider));
	CHECK(!ringtrace_event_create(provider, &made, &event));
	CHECK(!ringtrace_event_write(event, &(uint16_t){ 4 }, 2));
	CHECK(!ringtrace_write_dynamic(provider, "named", RINGTRACE_INFO, 0x1, values, 2));
	CHECK(!ringtrace_provider_delete(provider));
}

static void use_runtimes(void)
{
	static const char text[16];
	struct ringtrace_line lines[] = { { 0, 1 }, { 8, 2 } };
	struct ringtrace_code code = { sizeof(code), text, sizeof(text), "f", "f.js", lines, 2 };
	struct ringtrace_heap_options options = { .size = sizeof(options), .wait_ms = 100 };
	struct ringtrace_heap *heap;

	CHECK(!ringtrace_code_load(&code) && !ringtrace_code_unload(text));
	CHECK(!ringtrace_heap_create(&options, &heap));
	CHECK(ringtrace_heap_begin(heap, RINGTRACE_HEAP_GRAPH) == -ENODATA);
	CHECK(!ringtrace_heap_delete(heap));
}

static void print_value(void *out, const struct ringtrace_reader_value *value)
{
	if (value->kind == RINGTRACE_READER_TEXT)
		fprintf(out, " %s=%s", value->name, value->text);
	else if (value->kind == RINGTRACE_READER_UNSIGNED)
		fprintf(out, " %s=%ju", value->name, (uintmax_t)value->u);
}

static void use_reader(void)
{
	struct ringtrace_options options = { .size = sizeof(options), .providers = "Compat" };
	struct ringtrace_reader_options how = { .size = sizeof(how),
						.flags = RINGTRACE_READER_NO_NAMES };
	const struct ringtrace_reader_status *status;
	const struct ringtrace_reader_event *event;
	struct ringtrace_listener *listener;
	struct ringtrace_session *session;
	struct ringtrace_reader *reader;

	CHECK(!ringtrace_listener_start(&options, &listener, &session));
	CHECK(!ringtrace_reader_open_listener(&reader, listener, &how));
	ringtrace_emit(old, step, 2, "heard");
	CHECK(ringtrace_reader_next(reader, &event) == 1);
	printf("%s/%s id=%u level=%u keywords=%ju depth=%zu size=%zu", event->provider, event->name,
	       event->id, event->level, (uintmax_t)event->keywords, event->depth,
	       event->payload_size);
	CHECK(!ringtrace_reader_fields(reader, print_value, stdout));
	CHECK(!ringtrace_session_stop(session, NULL) && !ringtrace_reader_next(reader, &event));
	status = ringtrace_reader_get_status(reader);
	CHECK(status->version == 6 && status->pointer_size == 8 && status->complete);
	ringtrace_reader_close(reader);
}

/* The second half of the steps is still in the rings. */
static void die_after(unsigned long steps)
{
	for (uint32_t n = 0; n < steps; n++) {
		if (n == steps / 2)
			ringtrace_flush();
		ringtrace_emit(old, step, n, "before the end");
	}
	raise(SIGKILL);
}

int main(int argc, char **argv)
{
	struct ringtrace_options options[2];

	memset(options, 0xa5, sizeof(options));
	*options = (struct ringtrace_options){
		.size = sizeof(*options),
		.providers =
			"Compat:0x1:4:region=north;EventCounterIntervalSec=60,Ringtrace-Alloc*",
		.alloc_bytes = 1,
	};
	CHECK(!ringtrace_init(options));
	if (argc > 1)
		die_after(strtoul(argv[1], NULL, 10));
	use_spans();
	use_run_time_events();
	use_runtimes();
	ringtrace_allocated(options, 64, "Cart");
	ringtrace_count(old, orders, 6);
	ringtrace_gauge_set(old, depth, 2);
	ringtrace_gauge_add(old, depth, 0.5);
	use_reader();
	return ringtrace_shutdown() != 0;
}
