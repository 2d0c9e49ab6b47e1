// SPDX-License-Identifier: MIT
/* Slices, from pairs of a start and a stop. Either one alone is an instant. */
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

struct start {
	uint64_t pairing; /* a hash of what its stop must share with it */
	struct rt_chrome_place place;
	char *texts; /* its provider, name, slice's name and fields, each with a NUL */
	size_t size;
};

static const char *next_text(const char *text)
{
	return text + strlen(text) + 1;
}

static void put_fields(struct rt_chrome *chrome, const char *key, const struct start *start)
{
	const char *fields = next_text(next_text(next_text(start->texts)));

	rt_json_raw(chrome->json, key, fields, strlen(fields));
}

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

/* An activity may stop on any thread. */
static uint64_t pairing_of(const struct nt_read_event *event, struct rt_chrome_place place)
{
	const struct nt_read_schema *schema = event->schema;
	const uint8_t *activity = event->labels->activity;
	uint64_t hash = rt_hash(schema->provider, strlen(schema->provider), place.pid);

	hash = rt_hash(schema->name, stem_length(schema->name), hash);
	return activity ? rt_hash(activity, 16, hash) : rt_hash(&place.tid, 8, hash);
}

static size_t start_count(const struct rt_chrome *chrome)
{
	return chrome->starts.size / sizeof(struct start);
}

static void remove_starts(struct rt_chrome *chrome, size_t first, size_t count)
{
	struct start *starts = (struct start *)chrome->starts.data + first;

	for (size_t i = 0; i < count; i++) {
		chrome->start_bytes -= starts[i].size;
		free(starts[i].texts);
	}
	chrome->starts.size -= count * sizeof(*starts);
	memmove(starts, starts + count, (start_count(chrome) - first) * sizeof(*starts));
}

static void give_up(struct rt_chrome *chrome, size_t count)
{
	const struct start *starts = (struct start *)chrome->starts.data;

	for (size_t i = 0; i < count; i++) {
		rt_chrome_row(chrome, 'I', starts[i].place, starts[i].texts,
			      next_text(starts[i].texts));
		rt_json_string(chrome->json, "s", "t");
		put_fields(chrome, "args", &starts[i]);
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
	chrome->put_fields(json, NULL, event, &chrome->scratch);
	yajl_gen_free(json);
	return !ferror(texts);
}

static int take_start(struct rt_chrome *chrome, const struct nt_read_event *event,
		      struct rt_chrome_place place)
{
	struct start start = { pairing_of(event, place), .place = place };
	FILE *texts = open_memstream(&start.texts, &start.size);
	char spare[32];
	const char *name = rt_event_name(event->schema, spare);
	struct rt_span span;
	bool failed, is_span = rt_span_read(&span, event, &chrome->scratch);

	if (!texts)
		return -ENOMEM;
	if (start_count(chrome) == MAX_STARTS || chrome->start_bytes > MAX_START_BYTES)
		give_up(chrome, (start_count(chrome) + 1) / 2);
	fprintf(texts, "%s%c%s%c%.*s%c", event->schema->provider, 0, name, 0,
		is_span ? RT_SPAN_NAME_SIZE : stem_length(name) ?: (int)strlen(name), is_span ? span.name : name, 0);
	failed = !keep_fields(chrome, texts, event);
	if (!fclose(texts) && !failed) {
		rt_put(&chrome->starts, &start, sizeof(start));
		chrome->start_bytes += start.size;
		if (!chrome->starts.failed)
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
static void put_slice(struct rt_chrome *chrome, const struct start *start,
		      const struct nt_read_event *stop, struct rt_chrome_place end, bool nests)
{
	const char *name = next_text(next_text(start->texts));

	rt_chrome_row(chrome, nests ? 'X' : 'b', start->place, start->texts, name);
	if (nests)
		rt_chrome_time(chrome, "dur", MAX(end.time - start->place.time, 0));
	else
		put_async_id(chrome, ++chrome->async_ids);
	rt_json_object(chrome->json, "args");
	put_fields(chrome, "start", start);
	chrome->put_fields(chrome->json, "stop", stop, &chrome->scratch);
	put_ids(chrome, stop);
	rt_chrome_end_row(chrome, true);
	if (nests)
		return;
	rt_chrome_row(chrome, 'e', end, start->texts, name);
	put_async_id(chrome, chrome->async_ids);
	rt_chrome_end_row(chrome, false);
}

/* A span's stop tells when it began. */
static int take_lone_stop(struct rt_chrome *chrome, const struct nt_read_event *event,
			  struct rt_chrome_place place)
{
	struct start start = { .place = place };
	struct rt_span span;

	if (!rt_span_read(&span, event, &chrome->scratch))
		return false;
	if (asprintf(&start.texts, "%s%c%c%s%c{}", event->schema->provider, 0, 0, span.name, 0) < 0)
		return -ENOMEM;
	start.place.time = MAX(span.start, 0);
	put_slice(chrome, &start, event, place, false);
	free(start.texts);
	return true;
}

static int take_stop(struct rt_chrome *chrome, const struct nt_read_event *event,
		     struct rt_chrome_place place)
{
	const struct start *starts = (struct start *)chrome->starts.data;
	uint64_t pairing = pairing_of(event, place);
	bool innermost = true;

	for (size_t i = start_count(chrome); i--;) {
		bool here = starts[i].place.tid == place.tid && starts[i].place.pid == place.pid;

		if (starts[i].pairing == pairing) {
			put_slice(chrome, &starts[i], event, place, here && innermost);
			remove_starts(chrome, i, 1);
			return true;
		}
		innermost &= !here;
	}
	return take_lone_stop(chrome, event, place);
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
	give_up(chrome, start_count(chrome));
	rt_buffer_free(&chrome->starts);
}
