/* SPDX-License-Identifier: MIT */
/* From a record's labels to a ticket for their list. Inline, for event_labels.c and the hot loop.
 */
#pragma once

#include <stdlib.h>
#include <sys/param.h>

#include "nettrace/write/run.h"
#include "user/session/sources/event_labels.h"

#define REMOTE_PARENT "ParentSpanId"
#define INLINE static inline __attribute__((always_inline))
#define RECENT_BITS 9
#define LIST_ROOM 256 /* every label, and the reason of a failure */

/* Most lists serve two events, close in time. One that has been pushed out is written again. */
struct rt_written_labels {
	struct rt_record_labels labels;
	uint64_t ticket;
};

static inline uint8_t *put_label(uint8_t *at, uint8_t **last, enum nt_label_kind kind,
				 const void *value, size_t size)
{
	*at = kind;
	*last = at;
	return mempcpy(at + 1, value, size);
}

static inline uint8_t *put_remote_parent(uint8_t *at, uint8_t **last, uint64_t id)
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

	if (event->size < sizeof(stamps) || event->size >= RT_MAX_STOP)
		return false;
	memcpy(&stamps, event->payload, sizeof(stamps));
	ns = (double)(int64_t)stamps * labels->tick;
	labels->duration = stamps & RING_STAMP_NS ? stamps - RING_STAMP_NS
						  : (uint64_t)(int64_t)MIN(ns, 0x1p62);
	/* In one store, which the load that copies it can take without waiting. */
	RT_ID(labels->stop) = (rt_id){ labels->duration };
	if (event->size > sizeof(stamps))
		memcpy(labels->stop + sizeof(stamps),
		       (const uint8_t *)event->payload + sizeof(stamps),
		       event->size - sizeof(stamps));
	labels->stop_size = event->size;
	event->payload = labels->stop;
	return true;
}

INLINE const void *take_bytes(struct nt_event *event, size_t size)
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

INLINE bool take_other(struct rt_record_labels *labels, uint32_t flags, struct nt_event *event)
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

INLINE bool take_ids(struct rt_event_labels *labels, struct rt_record_labels *taken, uint32_t flags,
		     struct nt_event *event)
{
	if (!(flags & (RT_TID_START | RT_TID_STOP)))
		return take_other(taken, flags, event);
	if (!take_span(taken, flags, event))
		return false;
	if (labels->follows)
		rt_event_labels_move(labels, event->pid, event->tid, event->time,
				     flags & RT_TID_STOP ? taken->related : taken->activity);
	return true;
}

/* As rt_event_labels_take(), for all but a switch and a failed span's stop. */
INLINE bool take_labels(struct rt_event_labels *labels, struct nt_writer *writer, uint32_t flags,
			struct nt_event *event)
{
	struct rt_record_labels taken;

	return take_ids(labels, &taken, flags, event) &&
	       give_ticket(labels, writer, &taken, flags & RT_TID_START, event) &&
	       (!(flags & RT_TID_STOP) || convert_duration(labels, event));
}
