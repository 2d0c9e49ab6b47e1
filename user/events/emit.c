// SPDX-License-Identifier: MIT
/* The hot path. Nothing here locks or allocates. */
#include "user/events/emit.h"

#include <unistd.h>

#include "ring/clock.h"
#include "user/events/registry.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define FIRST_SLOT 1u
#define NO_EVENT UINT32_MAX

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

void ringtrace_write_pieces_(struct ringtrace_event *event, const struct iovec *pieces,
			     size_t count)
{
	uint32_t sessions = ring_load(&event->sessions, ACQUIRE);
	struct ring_message message = { .pieces = pieces, .count = count };

	if (unlikely(!own_tag))
		own_tag = ring_tag(gettid(), 0);
	message.tid = ring_tag_tid(own_tag);
	message.stamp =
		ring_load(&use_counter, RELAXED) ? ring_counter() : ring_now() | RING_STAMP_NS;
	for (size_t i = 0; i < count; i++)
		message.size += pieces[i].iov_len;
	if (unlikely(message.size > RINGTRACE_MAX_PAYLOAD))
		message.size = SIZE_MAX;
	for (; sessions; sessions &= sessions - 1) {
		unsigned slot = __builtin_ctz(sessions);

		ring_append(&rt_writers[slot], &event->schemas[slot], &message);
	}
}

static __attribute__((noinline)) void write_as_piece(struct ringtrace_event *event,
						     const void *payload, size_t size)
{
	ringtrace_write_pieces_(event, &(struct iovec){ (void *)payload, size }, 1);
}

/* The short way is for the usual case: the first session alone, with rseq and the counter. */
void ringtrace_write_block_(struct ringtrace_event *event, const void *payload, size_t size)
{
	uint64_t tag = own_tag;

	if (unlikely(ring_load(&event->sessions, ACQUIRE) != ring_load(&short_way, RELAXED)) ||
	    unlikely(!tag) ||
	    unlikely(!ring_rseq_block(&rt_writers[0], &event->schemas[0], tag, ring_counter(),
				      payload, size)))
		write_as_piece(event, payload, size);
}
