// SPDX-License-Identifier: MIT
/* The hot path. Nothing here locks or allocates. */
#include "user/library/events/emit.h"

#include <sys/param.h>

#include "user/protocol/records/stack.h"
#include "user/unwind/self.h"
#include "user/unwind/spare.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define MAX_BLOCK 256
#define FIRST_SLOT 1u
#define NO_EVENT (1u << RT_STACKS_SHIFT) /* stacks for a slot that is off */

bool rt_use_counter;
uint32_t rt_short_way = NO_EVENT;

void rt_emit_use(bool rseq, bool counter)
{
	rt_atomic_store(&rt_use_counter, counter, RELAXED);
	rt_atomic_store(&rt_short_way, rseq && counter ? FIRST_SLOT : NO_EVENT, RELEASE);
}

bool rt_emit_drop_counter(void)
{
	rt_atomic_store(&rt_short_way, NO_EVENT, RELAXED);
	return __atomic_exchange_n(&rt_use_counter, false, __ATOMIC_RELAXED);
}

void rt_emit_show_activities(unsigned slot, bool now)
{
	rt_atomic_store(&rt_writers[slot].set.header->activity_offset, rt_thread_mark_offset(),
			RELAXED);
	if (now)
		rt_bell_ring(rt_writers[slot].bell);
}

static inline __attribute__((always_inline)) void
append(struct ringtrace_event *event, uint32_t slots, const struct ring_message *message)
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
	for (size_t i = 0; i < plain->count; i++)
		pieces[1 + i] = plain->pieces[i];
	message.size = pieces[0].iov_len + plain->size;
	message.stamp = rt_emit_stamp();
	append(event, slots, &message);
	rt_spare_give(&loan);
}

/*
 * The first piece is @labels bytes of labels, unless that is 0. A @stamp of 0 is now. @leaf is the
 * return address into the function that emitted.
 */
static inline __attribute__((always_inline)) void write_message(struct ringtrace_event *event,
								struct ring_message message,
								size_t labels, const void *leaf)
{
	uint32_t sessions = rt_atomic_load(&event->sessions, ACQUIRE);
	uint32_t stacked = sessions >> RT_STACKS_SHIFT;

	for (size_t i = 0; i < message.count; i++)
		message.size += message.pieces[i].iov_len;
	if (unlikely(message.size - labels > RINGTRACE_MAX_PAYLOAD)) {
		message.size = SIZE_MAX;
	} else if (unlikely(stacked)) {
		append_stack(event, stacked, &message, leaf);
		sessions &= ~stacked;
	}
	if (!(sessions & RT_SLOTS))
		return;
	if (!labels || !message.stamp)
		message.stamp = rt_emit_stamp();
	append(event, sessions & RT_SLOTS, &message);
}

static uint32_t own_tid(void)
{
	if (unlikely(!rt_self.tag))
		rt_thread_identify();
	return ring_tag_tid(rt_self.tag);
}

void rt_emit_labelled(struct ringtrace_event *event, uint32_t flags, uint64_t stamp,
		      struct iovec labels, const struct iovec *pieces, size_t count,
		      const void *leaf)
{
	struct iovec all[1 + count];

	all[0] = labels;
	for (size_t i = 0; i < count; i++)
		all[1 + i] = (struct iovec){ pieces[i].iov_base, pieces[i].iov_len };
	write_message(event, (struct ring_message){ stamp, own_tid() | flags, 0, all, 1 + count },
		      labels.iov_len, leaf);
}

void rt_emit_switch(struct ringtrace_event *event, uint32_t slots, rt_id activity)
{
	if (slots)
		append(event, slots,
		       &(struct ring_message){ rt_emit_stamp(), own_tid() | RT_TID_SWITCH,
					       sizeof(activity),
					       &(struct iovec){ &activity, sizeof(activity) }, 1 });
}

static inline struct rt_record_labels own_labels(void)
{
	struct rt_record_labels labels = { .activity = RT_ID(rt_self.context.activity),
					   .trace_id = RT_ID(rt_self.context.trace_id),
					   .related = rt_self.related };

	RT_ID(labels.span_id) = (rt_id){ rt_self.context.span_id };
	return labels;
}

static __attribute__((noinline)) void write_in_activity(struct ringtrace_event *event,
							const struct iovec *pieces, size_t count,
							const void *leaf)
{
	struct rt_record_labels labels = own_labels();
	bool related = rt_id_is_set(labels.related);

	rt_emit_labelled(event, related ? RT_TID_RELATED : RT_TID_ACTIVITY, 0,
			 (struct iovec){ &labels, related ? sizeof(labels) : RT_ACTIVITY_LABELS },
			 pieces, count, leaf);
}

static inline __attribute__((always_inline)) void write_pieces(struct ringtrace_event *event,
							       const struct iovec *pieces,
							       size_t count, const void *leaf)
{
	if (unlikely(!rt_self.plain_tag)) {
		rt_thread_changed();
		if (!rt_self.plain_tag) {
			write_in_activity(event, pieces, count, leaf);
			return;
		}
	}
	write_message(event,
		      (struct ring_message){ 0, ring_tag_tid(rt_self.plain_tag), 0, pieces, count },
		      0, leaf);
}

void rt_emit_to(unsigned slot, const uint16_t *schema, const void *payload, size_t size)
{
	ring_append(&rt_writers[slot], schema,
		    &(struct ring_message){ rt_emit_stamp(), own_tid(), size,
					    &(struct iovec){ (void *)payload, size }, 1 });
}

__attribute__((noinline)) void rt_emit_pieces(struct ringtrace_event *event,
					      const struct iovec *pieces, size_t count,
					      const void *leaf)
{
	write_pieces(event, pieces, count, leaf);
}

/* The short way for an event with text or arrays. False if it has not been written. */
static inline bool write_pieces_shortly(struct ringtrace_event *event, const struct iovec *pieces,
					size_t count)
{
	struct ring_message message = { 0, ring_tag_tid(rt_self.plain_tag), 0, pieces, count };

	for (size_t i = 0; i < count; i++)
		message.size += pieces[i].iov_len;
	if (!message.tid || !rt_emit_is_short(event) || message.size > RINGTRACE_MAX_PAYLOAD)
		return false;
	message.stamp = ring_counter();
	return ring_rseq_gather(&rt_writers[0], &event->schemas[0], &message);
}

void ringtrace_write_pieces_(struct ringtrace_event *event, const struct iovec *pieces,
			     size_t count)
{
	if (unlikely(!write_pieces_shortly(event, pieces, count)))
		rt_emit_pieces(event, pieces, count, __builtin_return_address(0));
}

/* The short way for a thread in a span. False if it has not been written. */
static inline bool write_block_in_span(struct ringtrace_event *event, const rt_id *payload,
				       size_t size)
{
	uint8_t block[sizeof(struct rt_record_labels) + MAX_BLOCK];

	if (!rt_self.context.span_id || !rt_self.tag || !rt_is_zero(&rt_self.related) ||
	    size > MAX_BLOCK || !rt_emit_is_short(event))
		return false;
	RT_ID(block[0]) = RT_ID(rt_self.context.activity);
	RT_ID(block[16]) = RT_ID(rt_self.context.trace_id);
	RT_ID(block[32]) = (rt_id){ rt_self.context.span_id };
	for (size_t done = 0; done < size; done += sizeof(rt_id)) {
		RT_ID(block[RT_ACTIVITY_LABELS + done]) = *payload++;
		__asm__(""); /* or it becomes a slow memcpy() */
	}
	return rt_emit_block(event, RT_TID_ACTIVITY, ring_counter(), block,
			     RT_ACTIVITY_LABELS + size);
}

static __attribute__((noinline)) void
write_as_piece(struct ringtrace_event *event, const void *payload, size_t size, const void *leaf)
{
	if (rt_self.plain_tag || !write_block_in_span(event, payload, size))
		write_pieces(event, &(struct iovec){ (void *)payload, size }, 1, leaf);
}

/* The short way is for the usual case: the first session alone, with rseq and the counter. */
void ringtrace_write_block_(struct ringtrace_event *event, const void *payload, size_t size)
{
	uint64_t tag = rt_self.plain_tag;

	if (unlikely(!rt_emit_is_short(event)) || unlikely(!tag) ||
	    unlikely(!ring_rseq_block(&rt_writers[0], &event->schemas[0], tag, ring_counter(),
				      payload, size)))
		write_as_piece(event, payload, size, __builtin_return_address(0));
}
