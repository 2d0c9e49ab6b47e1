// SPDX-License-Identifier: MIT
#include "user/session/sources/event_labels.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "bpf/sample.h"

#define STOP_SUFFIX "Stop"
#define REMOTE_PARENT "ParentSpanId"
#define INLINE static inline __attribute__((always_inline))
#define IN_PAYLOAD SIZE_MAX
#define RECENT_BITS 9
#define LIST_ROOM 256 /* every label, and the reason of a failure */

/* Most lists serve two events, close in time. One that has been pushed out is written again. */
struct rt_written_labels {
	struct rt_record_labels labels;
	uint64_t ticket;
};

void rt_event_labels_begin_pass(struct rt_event_labels *labels, const struct rt_pass *pass,
				pid_t pid, int64_t offset)
{
	struct rt_sample notice = { .pid = pid, .kind = RT_SAMPLE_OFFSET, .weight = offset };
	const struct ring_span *span = &pass->span;

	labels->profile = pass->profile;
	labels->follows = rt_method_is(pass->profile->method, "perf");
	/* Over all passes, since a span may be far longer than one. */
	if (!labels->origin.ns || span->to.counter < labels->origin.counter)
		labels->origin = span->from;
	if (span->to.counter > labels->origin.counter)
		labels->tick = (double)(span->to.ns - labels->origin.ns) /
			       (double)(span->to.counter - labels->origin.counter);
	if (offset == labels->offset || !*labels->profile->method)
		return;
	labels->offset = offset;
	rt_profile_source_submit(labels->profile, &notice, sizeof(notice));
}

static void tell_move(struct rt_event_labels *labels, const struct nt_event *event, rt_id activity)
{
	union {
		struct rt_sample sample;
		char room[sizeof(struct rt_sample) + sizeof(activity)];
	} move = { { .time = event->time,
		     .pid = event->pid,
		     .tid = event->tid,
		     .kind = RT_SAMPLE_MOVE,
		     .activity_words = RT_ACTIVITY_WORDS } };

	labels->moved = true;
	memcpy(move.room + sizeof(move.sample), &activity, sizeof(activity));
	rt_profile_source_submit(labels->profile, &move.sample, sizeof(move));
}

void rt_event_labels_end(struct rt_event_labels *labels, pid_t pid, uint64_t time)
{
	if (labels->moved)
		tell_move(labels, &(struct nt_event){ .pid = pid, .time = time }, (rt_id){ 0 });
}

void rt_event_labels_define(struct rt_event_labels *labels, uint32_t id,
			    const struct nt_schema *schema)
{
	size_t length = strlen(schema->name), suffix = strlen(STOP_SUFFIX), *place;

	if (schema->opcode != NT_OPCODE_STOP || length < suffix)
		return;
	place = rt_map_put(&labels->spans, &id, sizeof(id));
	if (!place)
		return;
	*place = strcmp(schema->provider, RT_SPAN_PROVIDER) ? labels->names.size : IN_PAYLOAD;
	rt_put(&labels->names, schema->name, length - suffix);
	rt_put(&labels->names, "", 1);
}

static uint8_t *put_label(uint8_t *at, uint8_t **last, enum nt_label_kind kind, const void *value,
			  size_t size)
{
	*at = kind;
	*last = at;
	return mempcpy(at + 1, value, size);
}

static uint8_t *put_remote_parent(uint8_t *at, uint8_t **last, uint64_t id)
{
	struct {
		char key_size, key[sizeof(REMOTE_PARENT) - 1], value_size, value[16];
	} label = { sizeof(label.key), REMOTE_PARENT, sizeof(label.value), "" };

	for (size_t i = sizeof(label.value); i--; id >>= 4)
		label.value[i] = "0123456789abcdef"[id & 0xf];
	return put_label(at, last, NT_LABEL_TEXT, &label, sizeof(label));
}

/* Returns its end. In place, as nt_labels_add() would cost more than the rest of a span. */
INLINE uint8_t *encode(uint8_t *at, const struct rt_record_labels *from)
{
	uint8_t *last = at;

	if (rt_id_is_set(from->activity))
		at = put_label(at, &last, NT_LABEL_ACTIVITY, &from->activity, sizeof(rt_id));
	if (rt_id_is_set(from->related))
		at = put_label(at, &last, NT_LABEL_RELATED, &from->related, sizeof(rt_id));
	if (rt_id_is_set(from->trace_id))
		at = put_label(at, &last, NT_LABEL_TRACE_ID, &from->trace_id, sizeof(rt_id));
	if (from->span_id)
		at = put_label(at, &last, NT_LABEL_SPAN_ID, &from->span_id, sizeof(uint64_t));
	if (from->remote_parent)
		at = put_remote_parent(at, &last, from->remote_parent);
	*last |= NT_LABEL_LAST;
	return at;
}

/* In a copy of the payload, as the ring is the writers'. */
INLINE bool convert_duration(struct rt_event_labels *labels, struct nt_event *event)
{
	uint64_t stamps;
	double ns;

	if (event->size < sizeof(stamps) || event->size >= sizeof(labels->stop))
		return false;
	memcpy(&stamps, event->payload, sizeof(stamps));
	if (event->size > sizeof(stamps))
		memcpy(labels->stop, event->payload, event->size);
	labels->stop[event->size] = '\0';
	ns = (double)(int64_t)stamps * labels->tick;
	labels->duration = stamps & RING_STAMP_NS ? stamps - RING_STAMP_NS
						  : (uint64_t)(int64_t)MIN(ns, 0x1p62);
	event->payload = memcpy(labels->stop, &labels->duration, sizeof(labels->duration));
	return true;
}

static const void *take_bytes(struct nt_event *event, size_t size)
{
	const uint8_t *bytes = event->payload;

	if (event->size < size)
		return NULL;
	event->payload = bytes + size;
	event->size -= size;
	return bytes;
}

INLINE bool take_span(struct rt_record_labels *labels, uint32_t flags, struct nt_event *event)
{
	bool root = flags & RT_TID_ROOT, remote = flags & RT_TID_REMOTE;
	struct rt_span_labels span;
	const void *given = take_bytes(event, root ? sizeof(span.trace_id) : sizeof(span));

	if (!given)
		return false;
	span = root ? rt_root_labels(*(const rt_id *)given) : *(const struct rt_span_labels *)given;
	labels->activity = span.activity;
	labels->trace_id = span.trace_id;
	RT_ID(labels->span_id) = (rt_id){ span.activity[1], remote ? span.parent[1] : 0 };
	labels->related = remote ? (rt_id){ 0 } : span.parent;
	return true;
}

static bool take_other(struct rt_record_labels *labels, uint32_t flags, struct nt_event *event)
{
	size_t size = flags & RT_TID_RELATED ? sizeof(*labels) : RT_ACTIVITY_LABELS;
	const struct rt_record_labels *given = take_bytes(event, size);

	if (!given)
		return false;
	labels->activity = given->activity;
	labels->trace_id = given->trace_id;
	RT_ID(labels->span_id) = (rt_id){ given->span_id };
	labels->related = flags & RT_TID_RELATED ? given->related : (rt_id){ 0 };
	return true;
}

static bool take_switch(struct rt_event_labels *labels, struct nt_event *event)
{
	const rt_id *activity = take_bytes(event, sizeof(*activity));

	if (activity && labels->follows)
		tell_move(labels, event, *activity);
	return activity;
}

INLINE bool differ(const struct rt_record_labels *a, const struct rt_record_labels *b)
{
	return rt_id_is_set((a->activity ^ b->activity) | (a->trace_id ^ b->trace_id) |
			    (RT_ID(a->span_id) ^ RT_ID(b->span_id)) | (a->related ^ b->related));
}

INLINE struct rt_written_labels *place_of(struct rt_event_labels *labels,
					  const struct rt_record_labels *taken)
{
	rt_id ids = taken->activity + (taken->related >> 1);
	uint64_t hash = (ids[0] + ids[1] + taken->remote_parent) * 0x9e3779b97f4a7c15;

	if (!labels->recent)
		labels->recent = calloc(1 << RECENT_BITS, sizeof(*labels->recent));
	return labels->recent ? &labels->recent[hash >> (64 - RECENT_BITS)] : NULL;
}

/* False if memory ran out. */
INLINE bool give_ticket(struct rt_event_labels *labels, struct nt_writer *writer,
			const struct rt_record_labels *taken, bool is_new, struct nt_event *event)
{
	struct rt_written_labels *written;

	if (!differ(taken, &(struct rt_record_labels){ 0 }))
		return true;
	written = place_of(labels, taken);
	if (!written)
		return false;
	if (is_new || differ(taken, &written->labels) ||
	    !nt_writer_has_labels(writer, written->ticket)) {
		uint8_t *list = nt_writer_begin_labels(writer, LIST_ROOM);

		if (!list)
			return false;
		written->labels = *taken;
		written->ticket = nt_writer_end_labels(writer, encode(list, taken));
	}
	event->ticket = written->ticket;
	return true;
}

/* Its label list has the reason too, so it is not kept among the recent ones. */
static __attribute__((noinline)) bool
take_failure(struct nt_writer *writer, const struct rt_record_labels *taken, struct nt_event *event)
{
	struct {
		char key_size, key[sizeof(RT_SPAN_ERROR) - 1];
		char reason_size, reason[RINGTRACE_MAX_SPAN_NAME];
	} label = { sizeof(label.key), RT_SPAN_ERROR, 0, "" };
	size_t length = strnlen(event->payload, MIN(event->size, sizeof(label.reason)));
	uint8_t *list, *at, *last;

	label.reason_size = (char)length;
	memcpy(label.reason, event->payload, length);
	if (!take_bytes(event, length + 1) || !taken->span_id ||
	    !(list = nt_writer_begin_labels(writer, LIST_ROOM)))
		return false;
	at = put_label(list, &last, NT_LABEL_TEXT, &label,
		       sizeof(label) - sizeof(label.reason) + length);
	event->ticket = nt_writer_end_labels(writer, encode(at, taken));
	return true;
}

INLINE bool take(struct rt_event_labels *labels, struct nt_writer *writer, uint32_t flags,
		 struct nt_event *event)
{
	struct rt_record_labels taken;

	if (flags & (RT_TID_START | RT_TID_STOP) ? !take_span(&taken, flags, event)
						 : !take_other(&taken, flags, event))
		return false;
	if (labels->follows && flags & (RT_TID_START | RT_TID_STOP))
		tell_move(labels, event, flags & RT_TID_STOP ? taken.related : taken.activity);
	if (flags & RT_TID_STOP && flags & RT_TID_FAILED)
		return take_failure(writer, &taken, event) && convert_duration(labels, event);
	return give_ticket(labels, writer, &taken, flags & RT_TID_START, event) &&
	       (!(flags & RT_TID_STOP) || convert_duration(labels, event));
}

bool rt_event_labels_take(struct rt_event_labels *labels, struct nt_writer *writer, uint32_t flags,
			  struct nt_event *event)
{
	/* With constant flags, most tests and half of the labels fall away. */
	if (flags == (RT_TID_START | RT_TID_ROOT))
		return take(labels, writer, RT_TID_START | RT_TID_ROOT, event);
	if (flags == (RT_TID_STOP | RT_TID_ROOT))
		return take(labels, writer, RT_TID_STOP | RT_TID_ROOT, event);
	return flags & RT_TID_SWITCH ? take_switch(labels, event)
				     : take(labels, writer, flags, event);
}

const char *rt_event_labels_span(struct rt_event_labels *labels, const struct nt_event *stop)
{
	const size_t *place = rt_map_find(&labels->spans, &stop->schema, sizeof(stop->schema));

	if (!place || labels->names.failed)
		return NULL;
	return *place == IN_PAYLOAD ? labels->stop + sizeof(labels->duration)
				    : (char *)labels->names.data + *place;
}

void rt_event_labels_free(struct rt_event_labels *labels)
{
	free(labels->recent);
	rt_dict_free(&labels->spans.dict);
	rt_buffer_free(&labels->names);
}
