// SPDX-License-Identifier: MIT
/* The hot path. Nothing here locks or allocates. */
#include "user/library/events/emit.h"

#include <string.h>
#include <sys/param.h>

#include "user/protocol/records/stack.h"
#include "user/unwind/self.h"
#include "user/unwind/spare.h"

bool rt_use_counter;
uint32_t rt_slow_sessions = UINT32_MAX;

static void append(struct ringtrace_event *event, uint32_t slots,
		   const struct ring_message *message)
{
	for (; slots; slots &= slots - 1) {
		unsigned slot = __builtin_ctz(slots);

		ring_append(&rt_writers[slot], &event->schemas[slot], message);
	}
}

/* Without memory for the frames, the stack is its leaf and a marker. */
static __attribute__((noinline)) void append_stack(struct ringtrace_event *event, uint32_t slots,
						   const struct ring_message *plain,
						   const void *leaf)
{
	size_t most = MIN((RING_MAX_PAYLOAD - plain->size) / 8 - 1, RT_EVENT_FRAMES);
	struct iovec pieces[1 + plain->count];
	struct ring_message message = { .tid = plain->tid | RT_TID_STACK,
					.pieces = pieces,
					.count = 1 + plain->count };
	struct rt_loan loan;
	__u64 least[1 + 2], *words = rt_spare_take(&loan) ?: least;

	words[0] = rt_unwind_self(leaf, words + 1, words == least ? 2 : most);
	pieces[0] = (struct iovec){ words, (1 + words[0]) * sizeof(*words) };
	memcpy(pieces + 1, plain->pieces, plain->count * sizeof(*pieces));
	message.size = pieces[0].iov_len + plain->size;
	message.stamp = rt_emit_stamp();
	append(event, slots, &message);
	rt_spare_give(&loan);
}

static __attribute__((noinline)) void emit_slowly(const struct rt_emission *it, const void *leaf)
{
	uint32_t slots = it->sessions & RT_SLOTS, stacked = it->sessions >> RT_STACKS_SHIFT;
	struct iovec all[1 + it->count];
	struct ring_message message = { it->stamp, rt_thread_id() | it->flags, it->labels.iov_len,
					all, 1 + it->count };

	all[0] = it->labels;
	for (size_t i = 0; i < it->count; i++) {
		all[1 + i] = it->pieces[i];
		message.size += it->pieces[i].iov_len;
	}
	if (message.size - it->labels.iov_len > RINGTRACE_MAX_PAYLOAD) {
		message.size = SIZE_MAX;
	} else if (stacked) {
		append_stack(it->event, stacked, &message, leaf);
		slots &= ~stacked;
	}
	append(it->event, slots, &message);
}

void rt_emit(struct rt_emission *it, const void *leaf)
{
	if (!rt_emit_may_be_fast(it->sessions) || unlikely(!rt_emit_fast(it, false)))
		emit_slowly(it, leaf);
}

void rt_emit_to(unsigned slot, const uint16_t *schema, const void *payload, size_t size)
{
	ring_append(&rt_writers[slot], schema,
		    &(struct ring_message){ rt_emit_stamp(), rt_thread_id(), size,
					    &(struct iovec){ (void *)payload, size }, 1 });
}

/* An event with the thread's labels. Without a related id, its context starts as they do. */
INLINE struct rt_emission own_event(struct ringtrace_event *event, uint32_t sessions,
				    const struct iovec *pieces, size_t count,
				    struct rt_record_labels *room)
{
	struct rt_emission it = { event, sessions, 0, 0, { &rt_self.context, 0 }, pieces, count };

	if (unlikely(!rt_is_zero(&rt_self.related))) {
		room->activity = RT_ID(rt_self.context.activity);
		room->trace_id = RT_ID(rt_self.context.trace_id);
		RT_ID(room->span_id) = (rt_id){ rt_self.context.span_id };
		room->related = rt_self.related;
		it.flags = RT_TID_RELATED;
		it.labels = (struct iovec){ room, sizeof(*room) };
	} else if (!rt_context_is_empty(&rt_self.context)) {
		it.flags = RT_TID_ACTIVITY;
		it.labels.iov_len = RT_ACTIVITY_LABELS;
	}
	return it;
}

static __attribute__((noinline)) void write_rest(struct ringtrace_event *event, uint32_t sessions,
						 const struct iovec *pieces, size_t count,
						 const void *leaf)
{
	struct rt_record_labels room;
	struct rt_emission it = own_event(event, sessions, pieces, count, &room);

	it.stamp = rt_emit_stamp();
	rt_emit(&it, leaf);
}

/* Returns the sessions that are left. */
INLINE uint32_t write_fast(struct ringtrace_event *event, const struct iovec *pieces, size_t count,
			   bool block)
{
	struct rt_record_labels room;
	struct rt_emission it = own_event(event, rt_sessions_of(event), pieces, count, &room);

	if (!rt_emit_needs_no_call(it.sessions))
		return it.sessions;
	it.stamp = ring_counter();
	return rt_emit_fast(&it, block) ? 0 : it.sessions;
}

void rt_emit_pieces(struct ringtrace_event *event, const struct iovec *pieces, size_t count,
		    const void *leaf)
{
	uint32_t left = write_fast(event, pieces, count, false);

	if (unlikely(left))
		write_rest(event, left, pieces, count, leaf);
}

void ringtrace_write_pieces_(struct ringtrace_event *event, const struct iovec *pieces,
			     size_t count)
{
	rt_emit_pieces(event, pieces, count, __builtin_return_address(0));
}

void ringtrace_write_block_(struct ringtrace_event *event, const void *payload, size_t size)
{
	uint32_t left = write_fast(event, &(struct iovec){ (void *)payload, size }, 1, true);

	if (unlikely(left))
		write_rest(event, left, &(struct iovec){ (void *)payload, size }, 1,
			   __builtin_return_address(0));
}
