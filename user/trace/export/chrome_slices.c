// SPDX-License-Identifier: MIT
/*
 * Slices, from any pair of a start and a stop, be it a span or not. Either half alone is an
 * instant. The open ones are kept in order, as that tells whether a slice nests within its thread.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/trace/export/chrome.h"
#include "user/trace/model/spans.h"

/* Past either, the older half of the waiting starts become instants. */
#define MAX_STARTS 16384
#define MAX_START_BYTES (64 << 20)

struct rt_chrome_start {
	uint64_t pairing; /* a hash of what its stop must share with it */
	struct rt_chrome_place place;
	uint32_t kind;		 /* for rt_trace_kind() */
	struct rt_buffer fields; /* as JSON */
};

/* The length of "request" in "request_start" or "RequestEnd"; 0 without such an ending. */
static size_t stem_length(const char *name)
{
	static const char *const suffixes[] = { "_start", "_stop", "_begin", "_end",  "/Start",
						"/Stop",  "Start", "Stop",   "Begin", "End" };
	size_t length = strlen(name);

	for (size_t i = 0; i < sizeof(suffixes) / sizeof(*suffixes); i++) {
		size_t cut = strlen(suffixes[i]);

		if (length > cut && !strcmp(name + length - cut, suffixes[i]))
			return length - cut;
	}
	return 0;
}

/* An activity may stop on any thread. A plain pair within a span has that span's activity. */
static uint64_t pairing_of(const struct nt_read_event *event, struct rt_chrome_place place)
{
	const struct nt_read_schema *schema = event->schema;
	const uint8_t *activity = event->labels->activity;
	uint64_t hash = rt_hash(schema->provider, strlen(schema->provider), place.pid);

	hash = rt_hash(schema->name, stem_length(schema->name), hash);
	return activity ? rt_hash(activity, 16, hash) : rt_hash(&place.tid, 8, hash);
}

static void remove_starts(struct rt_chrome *chrome, size_t first, size_t count)
{
	struct rt_chrome_start *starts = chrome->starts.items + first;

	for (size_t i = 0; i < count; i++) {
		chrome->start_bytes -= starts[i].fields.size;
		rt_buffer_free(&starts[i].fields);
	}
	rt_truncate(&chrome->starts, rt_count(&chrome->starts) - count);
	memmove(starts, starts + count, (rt_count(&chrome->starts) - first) * sizeof(*starts));
}

static void put_fields(struct rt_chrome *chrome, const char *key, const struct rt_buffer *fields)
{
	rt_json_raw(chrome->json, key, (const char *)fields->data, fields->size);
}

static void give_up(struct rt_chrome *chrome, size_t count)
{
	const struct rt_chrome_start *starts = chrome->starts.items;

	for (size_t i = 0; i < count; i++) {
		rt_chrome_instant(chrome, starts[i].place, starts[i].kind);
		put_fields(chrome, "args", &starts[i].fields);
		rt_chrome_end_row(chrome, false);
	}
	if (count)
		remove_starts(chrome, 0, count);
}

static void keep(void *fields, const char *text, size_t size)
{
	rt_put(fields, text, size);
}

static int take_start(struct rt_chrome *chrome, const struct nt_read_event *event,
		      struct rt_chrome_place place)
{
	struct rt_chrome_start start = { pairing_of(event, place), place,
					 .kind = chrome->trace->kind };
	yajl_gen json = yajl_gen_alloc(NULL);

	if (!json)
		return -ENOMEM;
	yajl_gen_config(json, yajl_gen_print_callback, keep, &start.fields);
	rt_json_fields(json, NULL, event, &chrome->scratch, chrome->arguments);
	yajl_gen_free(json);
	if (rt_count(&chrome->starts) == MAX_STARTS || chrome->start_bytes > MAX_START_BYTES)
		give_up(chrome, (rt_count(&chrome->starts) + 1) / 2);
	chrome->start_bytes += start.fields.size;
	if (!start.fields.failed && rt_push(&chrome->starts, start))
		return true;
	rt_buffer_free(&start.fields);
	return -ENOMEM;
}

static void put_ids(struct rt_chrome *chrome, const struct nt_read_event *stop)
{
	static const char *const keys[] = { "TraceId", "SpanId", "ParentSpanId" };

	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++) {
		const char *id = rt_event_label(stop, keys[i]);

		if (id)
			rt_json_string(chrome->json, keys[i], id);
	}
}

static void put_async_id(struct rt_chrome *chrome, uint64_t id)
{
	char text[24];

	snprintf(text, sizeof(text), "0x%" PRIx64, id);
	rt_json_object(chrome->json, "id2");
	rt_json_string(chrome->json, "local", text);
	yajl_gen_map_close(chrome->json);
}

/* An asynchronous slice has a track of its own, for those that do not nest within a thread. */
static void put_slice(struct rt_chrome *chrome, const struct rt_chrome_start *start,
		      const char *name, const struct nt_read_event *stop,
		      struct rt_chrome_place end, bool nests)
{
	rt_chrome_row(chrome, nests ? 'X' : 'b', start->place, stop->schema->provider, name);
	if (nests)
		rt_chrome_time(chrome, "dur", MAX(end.time - start->place.time, 0));
	else
		put_async_id(chrome, ++chrome->async_ids);
	rt_json_object(chrome->json, "args");
	put_fields(chrome, "start", &start->fields);
	rt_json_fields(chrome->json, "stop", stop, &chrome->scratch, chrome->arguments);
	put_ids(chrome, stop);
	rt_chrome_end_row(chrome, true);
	if (nests)
		return;
	rt_chrome_row(chrome, 'e', end, stop->schema->provider, name);
	put_async_id(chrome, chrome->async_ids);
	rt_chrome_end_row(chrome, false);
}

static int take_stop(struct rt_chrome *chrome, const struct nt_read_event *event,
		     struct rt_chrome_place place)
{
	const struct rt_chrome_start *starts = chrome->starts.items;
	struct rt_chrome_start lone = { .place = place, .fields = { (uint8_t *)"{}", .size = 2 } };
	uint64_t pairing = pairing_of(event, place);
	struct rt_span span;
	bool is_span = rt_span_read(&span, event, &chrome->scratch), innermost = true;

	for (size_t i = rt_count(&chrome->starts); i--;) {
		bool here = starts[i].place.tid == place.tid && starts[i].place.pid == place.pid;

		if (starts[i].pairing == pairing) {
			const char *name = rt_trace_kind(chrome->trace, starts[i].kind).name;
			char *stem = strndup(name, stem_length(name) ?: strlen(name));

			if (!stem)
				return -ENOMEM;
			put_slice(chrome, &starts[i], is_span ? span.name : stem, event, place,
				  here && innermost);
			remove_starts(chrome, i, 1);
			free(stem);
			return true;
		}
		innermost &= !here;
	}
	if (!is_span)
		return false;
	/* A span's stop tells when it began. */
	lone.place.time = MAX(span.start, 0);
	put_slice(chrome, &lone, span.name, event, place, false);
	return true;
}

int rt_chrome_slice(struct rt_chrome *chrome, const struct nt_read_event *event,
		    struct rt_chrome_place place)
{
	/* .NET's files often have no opcodes, and its tools then go by the name. */
	unsigned opcode = event->schema->opcode ?: nt_opcode_by_name(event->schema->name);

	if (opcode == NT_OPCODE_START)
		return take_start(chrome, event, place);
	return opcode == NT_OPCODE_STOP ? take_stop(chrome, event, place) : false;
}

void rt_chrome_end_slices(struct rt_chrome *chrome)
{
	give_up(chrome, rt_count(&chrome->starts));
	rt_vector_free(&chrome->starts);
}
