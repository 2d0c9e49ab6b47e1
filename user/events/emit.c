// SPDX-License-Identifier: MIT
/* The hot path. Nothing here locks or allocates. */
#include "user/events/emit.h"

#include <unistd.h>

#include "ring/clock.h"
#include "user/events/registry.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

enum {
	COUNTER = 1,
	RSEQ = 2
};

static unsigned fast_paths;

/* Any other model may allocate at a thread's first use, in a library that dlopen() loaded. */
static __thread uint32_t own_tid __attribute__((tls_model("initial-exec")));

void rt_emit_use(bool rseq, bool counter)
{
	ring_store(&fast_paths, (rseq ? RSEQ : 0) | (counter ? COUNTER : 0), RELEASE);
}

bool rt_emit_drop_counter(void)
{
	return __atomic_fetch_and(&fast_paths, ~COUNTER, __ATOMIC_RELAXED) & COUNTER;
}

void rt_emit_forget_thread(void)
{
	own_tid = 0;
}

void ringtrace_write_pieces_(struct ringtrace_event *event, const struct iovec *pieces,
			     size_t count)
{
	uint32_t sessions = ring_load(&event->sessions, ACQUIRE);
	struct ring_message message = { .pieces = pieces, .count = count };

	if (unlikely(!own_tid))
		own_tid = gettid();
	message.tid = own_tid;
	message.stamp = ring_load(&fast_paths, RELAXED) & COUNTER ? ring_counter()
								  : ring_now() | RING_STAMP_NS;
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

/* Takes the usual case, one session with every fast path, without a call. */
void ringtrace_write_block_(struct ringtrace_event *event, const void *payload, size_t size)
{
	uint32_t sessions = ring_load(&event->sessions, ACQUIRE), tid = own_tid;
	unsigned slot;

	if (unlikely(!sessions))
		return;
	slot = __builtin_ctz(sessions);
	if (unlikely(sessions & (sessions - 1)) || unlikely(!tid) ||
	    unlikely(ring_load(&fast_paths, RELAXED) != (COUNTER | RSEQ)) ||
	    unlikely(!ring_rseq_block(&rt_writers[slot], &event->schemas[slot], ring_tag(tid, size),
				      ring_counter(), ring_record_length(size), payload)))
		write_as_piece(event, payload, size);
}
