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
	char *texts; /* its provider, and then these three */
	size_t size;
	const char *event, *slice, *fields;
};

static size_t before_suffix(const char *name, const char *suffix)
{
	size_t length = strlen(name), cut = strlen(suffix);

	return length > cut && !strcmp(name + length - cut, suffix) ? length - cut : 0;
}

/* .NET's files often have no opcodes, and its tools then go by the name. */
static unsigned opcode_of(const struct nt_read_schema *schema)
{
	if (schema->opcode)
		return schema->opcode;
	if (before_suffix(schema->name, "Start"))
		return NT_OPCODE_START;
	return before_suffix(schema->name, "Stop") ? NT_OPCODE_STOP : 0;
}

/* The length of "request" in "request_start" or "RequestEnd"; 0 without such an ending. */
static int stem_length(const char *name)
{
	static const char *const suffixes[] = { "_start", "_stop", "_begin", "_end",  "/Start",
						"/Stop",  "Start", "Stop",   "Begin", "End" };
	size_t length = 0;

	for (size_t i = 0; !length && i < sizeof(suffixes) / sizeof(*suffixes); i++)
		length = before_suffix(name, suffixes[i]);
	return (int)length;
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
		chrome->start_bytes -= starts[i].size;
		free(starts[i].texts);
	}
	rt_truncate(&chrome->starts, rt_count(&chrome->starts) - count);
	memmove(starts, starts + count, (rt_count(&chrome->starts) - first) * sizeof(*starts));
}

static void give_up(struct rt_chrome *chrome, size_t count)
{
	const struct rt_chrome_start *starts = chrome->starts.items;

	for (size_t i = 0; i < count; i++) {
		rt_chrome_row(chrome, 'I', starts[i].place, starts[i].texts, starts[i].event);
		rt_json_string(chrome->json, "s", "t");
		rt_json_raw(chrome->json, "args", starts[i].fields, strlen(starts[i].fields));
		rt_chrome_end_row(chrome, false);
	}
	if (count)
		remove_starts(chrome, 0, count);
}

static bool keep_fields(struct rt_chrome *chrome, FILE *texts, const struct nt_read_event *event)
{
	yajl_gen json = rt_json_open(texts);

	if (!json)
		return false;
	rt_json_fields(json, NULL, event, &chrome->scratch, chrome->arguments);
	yajl_gen_free(json);
	return !ferror(texts);
}

static int take_start(struct rt_chrome *chrome, const struct nt_read_event *event,
		      struct rt_chrome_place place)
{
	struct rt_chrome_start start = { pairing_of(event, place), .place = place };
	FILE *texts = open_memstream(&start.texts, &start.size);
	char spare[32];
	const char *name = rt_event_name(event->schema, spare);
	struct rt_span span;
	const char *slice = rt_span_read(&span, event, &chrome->scratch) ? span.name : name;
	int length = (slice != name ? 0 : stem_length(name)) ?: (int)strlen(slice);
	bool failed;

	if (!texts)
		return -ENOMEM;
	if (rt_count(&chrome->starts) == MAX_STARTS || chrome->start_bytes > MAX_START_BYTES)
		give_up(chrome, (rt_count(&chrome->starts) + 1) / 2);
	fprintf(texts, "%s%c%s%c%.*s%c", event->schema->provider, 0, name, 0, length, slice, 0);
	failed = !keep_fields(chrome, texts, event);
	if (!fclose(texts) && !failed) {
		start.event = strchr(start.texts, 0) + 1;
		start.slice = strchr(start.event, 0) + 1;
		start.fields = start.slice + length + 1;
		chrome->start_bytes += start.size;
		if (rt_push(&chrome->starts, start))
			return true;
	}
	free(start.texts);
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
		      const struct nt_read_event *stop, struct rt_chrome_place end, bool nests)
{
	rt_chrome_row(chrome, nests ? 'X' : 'b', start->place, start->texts, start->slice);
	if (nests)
		rt_chrome_time(chrome, "dur", MAX(end.time - start->place.time, 0));
	else
		put_async_id(chrome, ++chrome->async_ids);
	rt_json_object(chrome->json, "args");
	rt_json_raw(chrome->json, "start", start->fields, strlen(start->fields));
	rt_json_fields(chrome->json, "stop", stop, &chrome->scratch, chrome->arguments);
	put_ids(chrome, stop);
	rt_chrome_end_row(chrome, true);
	if (nests)
		return;
	rt_chrome_row(chrome, 'e', end, start->texts, start->slice);
	put_async_id(chrome, chrome->async_ids);
	rt_chrome_end_row(chrome, false);
}

static int take_stop(struct rt_chrome *chrome, const struct nt_read_event *event,
		     struct rt_chrome_place place)
{
	const struct rt_chrome_start *starts = chrome->starts.items;
	uint64_t pairing = pairing_of(event, place);
	bool innermost = true;
	struct rt_span span;
	struct rt_chrome_start lone = { .place = place,
					.texts = (char *)event->schema->provider,
					.slice = span.name,
					.fields = "{}" };

	for (size_t i = rt_count(&chrome->starts); i--;) {
		bool here = starts[i].place.tid == place.tid && starts[i].place.pid == place.pid;

		if (starts[i].pairing == pairing) {
			put_slice(chrome, &starts[i], event, place, here && innermost);
			remove_starts(chrome, i, 1);
			return true;
		}
		innermost &= !here;
	}
	if (!rt_span_read(&span, event, &chrome->scratch))
		return false;
	/* A span's stop tells when it began. */
	lone.place.time = MAX(span.start, 0);
	put_slice(chrome, &lone, event, place, false);
	return true;
}

int rt_chrome_slice(struct rt_chrome *chrome, const struct nt_read_event *event,
		    struct rt_chrome_place place)
{
	unsigned opcode = opcode_of(event->schema);

	if (opcode == NT_OPCODE_START)
		return take_start(chrome, event, place);
	return opcode == NT_OPCODE_STOP ? take_stop(chrome, event, place) : false;
}

void rt_chrome_end_slices(struct rt_chrome *chrome)
{
	give_up(chrome, rt_count(&chrome->starts));
	rt_vector_free(&chrome->starts);
}
