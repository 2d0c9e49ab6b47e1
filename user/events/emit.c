// SPDX-License-Identifier: MIT
/* The hot path. Nothing here locks or allocates. */
#include "user/events/emit.h"

#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "ring/clock.h"
#include "user/events/registry.h"
#include "user/session/event_stacks.h"
#include "user/unwind/self.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define FIRST_SLOT 1u
#define NO_EVENT (1u << RT_STACKS_SHIFT) /* stacks for a slot that is off */
#define SLOTS (NO_EVENT - 1)

/* Frames lie on the writer's stack, so room for all is taken only when these few are not enough. */
#define FEW_FRAMES 96
#define ROOM_FOR_ALL (8 << 10)

static bool use_counter;
/* The sessions of an event that takes the short way, so that one comparison checks it all. */
static uint32_t short_way = NO_EVENT;

/* Any other model may allocate at a thread's first use, in a library that dlopen() loaded. */
static __thread uint64_t own_tag __attribute__((tls_model("initial-exec")));

void rt_emit_use(bool rseq, bool counter)
{
	ring_store(&use_counter, counter, RELAXED);
	ring_store(&short_way, rseq && counter ? FIRST_SLOT : NO_EVENT, RELEASE);
}

bool rt_emit_drop_counter(void)
{
	ring_store(&short_way, NO_EVENT, RELAXED);
	return __atomic_exchange_n(&use_counter, false, __ATOMIC_RELAXED);
}

void rt_emit_forget_thread(void)
{
	own_tag = 0;
}

static inline __attribute__((always_inline)) void stamp(struct ring_message *message)
{
	if (unlikely(!own_tag))
		own_tag = ring_tag(gettid(), 0);
	message->tid |= ring_tag_tid(own_tag);
	message->stamp =
		ring_load(&use_counter, RELAXED) ? ring_counter() : ring_now() | RING_STAMP_NS;
}

static inline __attribute__((always_inline)) void
append(struct ringtrace_event *event, uint32_t slots, struct ring_message *message)
{
	stamp(message);
	for (; slots; slots &= slots - 1) {
		unsigned slot = __builtin_ctz(slots);

		ring_append(&rt_writers[slot], &event->schemas[slot], message);
	}
}

static bool near_end_of_signal_stack(void)
{
	stack_t stack;

	return !sigaltstack(NULL, &stack) && stack.ss_flags & SS_ONSTACK &&
	       (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack.ss_sp < ROOM_FOR_ALL;
}

/* False, with nothing written, if the stack needs more than @capacity frames and can have @most. */
static __attribute__((noinline)) bool append_stack(struct ringtrace_event *event, uint32_t slots,
						   const struct ring_message *plain,
						   const void *leaf, size_t capacity, size_t most)
{
	struct iovec pieces[1 + plain->count];
	struct ring_message message = { .tid = RT_TID_STACK,
					.pieces = pieces,
					.count = 1 + plain->count };
	__u64 words[1 + capacity], depth = rt_unwind_self(leaf, words + 1, capacity);

	if (words[depth] == RT_FRAME_TRUNCATED && capacity < most && !near_end_of_signal_stack())
		return false;
	words[0] = depth;
	pieces[0] = (struct iovec){ words, (1 + depth) * sizeof(*words) };
	for (size_t i = 0; i < plain->count; i++)
		pieces[1 + i] = plain->pieces[i];
	message.size = pieces[0].iov_len + plain->size;
	append(event, slots, &message);
	return true;
}

/* @leaf is the return address into the function that emitted. */
static inline __attribute__((always_inline)) void write_pieces(struct ringtrace_event *event,
							       const struct iovec *pieces,
							       size_t count, const void *leaf)
{
	uint32_t sessions = ring_load(&event->sessions, ACQUIRE);
	uint32_t stacked = sessions >> RT_STACKS_SHIFT;
	struct ring_message message = { .pieces = pieces, .count = count };

	for (size_t i = 0; i < count; i++)
		message.size += pieces[i].iov_len;
	if (unlikely(message.size > RINGTRACE_MAX_PAYLOAD)) {
		message.size = SIZE_MAX;
	} else if (unlikely(stacked)) {
		size_t most = MIN((RING_MAX_PAYLOAD - message.size) / 8 - 1, RT_EVENT_FRAMES);

		if (!append_stack(event, stacked, &message, leaf, MIN(most, FEW_FRAMES), most))
			append_stack(event, stacked, &message, leaf, most, most);
		sessions &= ~stacked;
	}
	if (sessions & SLOTS)
		append(event, sessions & SLOTS, &message);
}

void rt_emit_to(unsigned slot, const uint16_t *schema, const void *payload, size_t size)
{
	struct ring_message message = { .size = size,
					.pieces = &(struct iovec){ (void *)payload, size },
					.count = 1 };

	stamp(&message);
	ring_append(&rt_writers[slot], schema, &message);
}

void ringtrace_write_pieces_(struct ringtrace_event *event, const struct iovec *pieces,
			     size_t count)
{
	write_pieces(event, pieces, count, __builtin_return_address(0));
}

static __attribute__((noinline)) void
write_as_piece(struct ringtrace_event *event, const void *payload, size_t size, const void *leaf)
{
	write_pieces(event, &(struct iovec){ (void *)payload, size }, 1, leaf);
}

/* The short way is for the usual case: the first session alone, with rseq and the counter. */
void ringtrace_write_block_(struct ringtrace_event *event, const void *payload, size_t size)
{
	uint64_t tag = own_tag;

	if (unlikely(ring_load(&event->sessions, ACQUIRE) != ring_load(&short_way, RELAXED)) ||
	    unlikely(!tag) ||
	    unlikely(!ring_rseq_block(&rt_writers[0], &event->schemas[0], tag, ring_counter(),
				      payload, size)))
		write_as_piece(event, payload, size, __builtin_return_address(0));
}
