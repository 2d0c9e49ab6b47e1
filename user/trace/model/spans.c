// SPDX-License-Identifier: MIT
#include "user/trace/model/spans.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "nettrace/read/values.h"

#define OTHER_NAMES "[other spans]"
#define SWEEP_EVERY 16384

/* A stopped span outlasts one sweep: a child may start late, and a sample may be taken late. */
enum state {
	NEW,
	RUNNING,
	STOPPED,
	SWEPT,
};

const char *rt_event_label(const struct nt_read_event *event, const char *key)
{
	for (size_t i = 0; i < event->labels->count; i++)
		if (!strcmp(event->labels->others[i].key, key))
			return event->labels->others[i].text;
	return NULL;
}

struct rt_activity rt_activity_of(const uint8_t *guid)
{
	struct rt_activity id = { 0 };

	if (guid)
		memcpy(&id, guid, sizeof(id));
	return id;
}

static void take_name(void *context, const struct nt_value *value)
{
	struct rt_span *span = context;

	if (value->kind == NT_VALUE_TEXT)
		*stpncpy(span->name, value->text, sizeof(span->name) - 1) = '\0';
}

static bool has_duration(const struct nt_read_event *event)
{
	const struct nt_read_field *payload = &event->schema->payload;

	return payload->count && !strcmp(payload->inner->name, "DurationNs") &&
	       event->size >= sizeof(uint64_t);
}

bool rt_span_read(struct rt_span *span, const struct nt_read_event *event,
		  struct rt_buffer *scratch)
{
	const struct nt_read_schema *schema = event->schema;
	bool stop = schema->opcode == NT_OPCODE_STOP;
	const char *ending = stop ? "Stop" : "Start", *trace_id;
	size_t length;

	if ((!stop && schema->opcode != NT_OPCODE_START) || !event->labels->activity)
		return false;
	length = strlen(schema->name) - strlen(ending);
	trace_id = rt_event_label(event, "TraceId");
	if ((ssize_t)length < 0 || strcmp(schema->name + length, ending) != 0 || !trace_id ||
	    (stop && !has_duration(event)))
		return false;
	*span = (struct rt_span){
		.edge = stop ? RT_SPAN_STOP : RT_SPAN_START,
		.id = rt_activity_of(event->labels->activity),
		.parent = rt_activity_of(event->labels->related),
		.remote_parent = strtoull(rt_event_label(event, "ParentSpanId") ?: "", NULL, 16),
		.pid = event->thread->pid,
		.tid = event->thread->tid,
	};
	if (stop)
		memcpy(&span->duration, event->payload, sizeof(span->duration));
	span->duration = MIN(span->duration, INT64_MAX);
	span->start = MAX(event->time, 0) - (int64_t)span->duration;
	memcpy(span->trace_id, trace_id, strnlen(trace_id, sizeof(span->trace_id) - 1));
	memcpy(span->name, schema->name, MIN(length, sizeof(span->name) - 1));
	if (!strcmp(schema->provider, RT_SPAN_PROVIDER))
		nt_read_values(event, scratch, take_name, span);
	return true;
}

bool rt_spans_keep(struct rt_spans *spans, struct rt_known_span *span, const void *fields,
		   size_t size)
{
	span->fields = malloc(sizeof(*span->fields) + size);
	if (!span->fields)
		return false;
	span->fields->size = size;
	memcpy(span->fields->bytes, fields, size);
	spans->field_bytes += size;
	return true;
}

/* Ends a running span, whose fields last until the next one ends. */
static void end(struct rt_spans *spans, struct rt_known_span *span)
{
	free(spans->given);
	spans->given = span->fields;
	spans->field_bytes -= span->fields ? span->fields->size : 0;
	spans->running--;
	span->fields = NULL;
	span->state = STOPPED;
}

static void forget(struct rt_spans *spans, struct rt_known_span *span)
{
	if (span->state != RUNNING)
		return;
	end(spans, span);
	spans->forgotten++;
	if (spans->forget)
		spans->forget(spans, span);
}

void rt_spans_free(struct rt_spans *spans)
{
	for (uint32_t i = 0; i < spans->known.count; i++)
		forget(spans, rt_dict_value(&spans->known, i));
	rt_dict_free(&spans->known);
	rt_dict_free(&spans->names);
	free(spans->given);
	rt_buffer_free(&spans->scratch);
}

static struct rt_known_span *intern(struct rt_spans *spans, const struct rt_activity *id)
{
	int index = rt_dict_intern(&spans->known, id, sizeof(*id));

	if (index < 0)
		spans->error = index;
	return index < 0 ? NULL : rt_dict_value(&spans->known, index);
}

/* A table cannot lose a key, so what is worth keeping moves to a new one. */
static void sweep(struct rt_spans *spans)
{
	uint64_t most = spans->running < RT_SPANS_MAX_RUNNING ? UINT64_MAX : spans->running / 2;
	struct rt_dict old = spans->known;

	spans->known = (struct rt_dict){ .value_size = old.value_size };
	for (uint32_t i = 0; i < old.count; i++) {
		struct rt_known_span *span = rt_dict_value(&old, i), *copy = NULL;

		if (span->state == RUNNING ? spans->running <= most : span->state == STOPPED)
			copy = intern(spans, rt_dict_key(&old, i, NULL));
		if (!copy) {
			forget(spans, span);
			continue;
		}
		*copy = *span;
		copy->state = span->state == RUNNING ? RUNNING : SWEPT;
	}
	rt_dict_free(&old);
	spans->kept = spans->known.count;
}

static int intern_name(struct rt_dict *names, const char *name)
{
	if (names->count >= RT_SPANS_MAX_NAMES && rt_dict_find(names, name, strlen(name) + 1) < 0)
		name = OTHER_NAMES;
	return rt_dict_intern(names, name, strlen(name) + 1);
}

static struct rt_known_span *update(struct rt_spans *spans, struct rt_known_span *known,
				    const struct rt_span *span)
{
	int name = known ? intern_name(&spans->names, span->name) : -ENOMEM;

	if (name < 0) {
		spans->error = name;
		return NULL;
	}
	known->parent = span->parent;
	known->start = span->start;
	known->name = name;
	memcpy(known->trace_id, span->trace_id, sizeof(known->trace_id));
	return known;
}

static struct rt_known_span *add(struct rt_spans *spans, const struct rt_span *span)
{
	spans->known.value_size = sizeof(struct rt_known_span);
	if (spans->running >= RT_SPANS_MAX_RUNNING ||
	    spans->known.count >= spans->kept + MAX(spans->running, SWEEP_EVERY))
		sweep(spans);
	return update(spans, intern(spans, &span->id), span);
}

struct rt_known_span *rt_spans_expect(struct rt_spans *spans, const struct rt_span *span)
{
	struct rt_known_span *known = add(spans, span);

	if (known) {
		spans->running += known->state != RUNNING;
		known->state = RUNNING;
	}
	return known;
}

struct rt_known_span *rt_spans_take(struct rt_spans *spans, const struct nt_read_event *event,
				    struct rt_span *span)
{
	struct rt_known_span *known;
	bool running;

	if (!rt_span_read(span, event, &spans->scratch))
		return NULL;
	known = rt_spans_find(spans, span->id);
	running = known && known->state == RUNNING;
	/* A plain event may be marked as a start, and carries the span that it is in. */
	if (span->edge == RT_SPAN_START)
		return running ? NULL : rt_spans_expect(spans, span);
	/* A known span takes no room, so no sweep ends others before the caller has its fields. */
	if (running) {
		end(spans, known);
		span->fields = spans->given;
		return update(spans, known, span);
	}
	spans->unstarted++;
	known = add(spans, span);
	if (known)
		known->state = STOPPED;
	return known;
}

struct rt_known_span *rt_spans_find(const struct rt_spans *spans, struct rt_activity id)
{
	return rt_dict_value_or_null(&spans->known, rt_dict_find(&spans->known, &id, sizeof(id)));
}

const char *rt_spans_name(const struct rt_spans *spans, uint32_t index)
{
	return rt_dict_key(&spans->names, index, NULL);
}
