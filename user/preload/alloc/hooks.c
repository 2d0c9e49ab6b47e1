// SPDX-License-Identifier: MIT
/*
 * The rings that allocations and throws go to. They are apart from those of a libringtrace that
 * the program may have, and atomic, which needs no setting up and is fast enough for samples.
 */
#include "user/preload/alloc/hooks.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "ring/append.h"
#include "ring/clock.h"
#include "user/protocol/ipc/handover.h"
#include "user/protocol/options/hooks.h"
#include "user/protocol/records/labels.h"
#include "user/protocol/records/runtimes.h"
#include "user/protocol/records/schema.h"
#include "user/protocol/records/stack.h"
#include "user/unwind/own_python.h"
#include "user/unwind/self.h"
#include "user/unwind/spare.h"

/* So far from the leaf, one of our wrappers may stand above another: new[], new, malloc. */
#define NESTED_FRAMES 8

extern const char __ehdr_start[] RT_HIDDEN, etext[] RT_HIDDEN;

/* Where the program has libringtrace.so, samples carry their activities. */
#pragma weak ringtrace_context_get

static enum {
	UNTRIED,
	JOINING,
	SETTLED
} state;
static struct rt_hooks wanted;
static struct rt_handover grant;
static struct ring_writer writer;
static uint16_t schemas[RT_HOOKS];
static pid_t joined; /* the child of a bare clone() has not */
static bool exceptions;

/* A forked child has them packed already. It must not allocate: tcmalloc may be left locked. */
static void publish(void)
{
	static struct rt_buffer packed[RT_HOOKS];

	for (enum rt_hook hook = 0; hook < RT_HOOKS; hook++) {
		struct ringtrace_declaration declaration = rt_hook_declaration(RT_INTERPOSED, hook);
		struct rt_buffer *schema = &packed[hook];

		if (!schema->size && !schema->failed)
			rt_schema_pack(schema, &declaration);
		/* Without its schema an event counts as lost. */
		ring_set_add_schema(&writer.set, schema->failed ? (void *)"" : schema->data,
				    schema->failed ? 0 : schema->size);
		schemas[hook] = hook + 1;
	}
}

static typeof(*rt_hook_write) write_hook;

static void join(const char *address)
{
	rt_hook_write = write_hook;
	if (rt_handover_request(&grant, address, RT_WANT_HOOKS))
		return;
	ring_writer_open(&writer, &grant.rings, grant.bell, grant.wait_ms * RT_MS, false);
	publish();
	rt_handover_show(&grant.rings, grant.bell);
	rt_atomic_store(&joined, getpid(), RELEASE);
	if (wanted.alloc_bytes) {
		rt_blocks_open(&rt_alloc_blocks);
		rt_hook_write(RT_BEGIN, NULL, 0, NULL);
	}
	rt_atomic_store(&rt_alloc_pace.asked, wanted.alloc_bytes, RELAXED);
	rt_atomic_store(&exceptions, wanted.exceptions, RELAXED);
}

/* What is allocated meanwhile is ours, and is not sampled. */
static void settle(const char *address)
{
	int saved_errno = errno, cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (address)
		join(address);
	rt_atomic_store(&state, SETTLED, RELEASE);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

/* Returns the recorder's address, if it wants anything. */
static const char *read_environment(void)
{
	const char *text = secure_getenv(RT_HOOKS_VARIABLE) ?: "";

	for (; *text >= '0' && *text <= '9'; text++)
		wanted.alloc_bytes =
			(wanted.alloc_bytes * 10 + *text - '0') % (2 * RT_MAX_ALLOC_BYTES);
	wanted.exceptions = *text;
	return wanted.alloc_bytes || wanted.exceptions ? secure_getenv(RT_RECORDER_VARIABLE) : NULL;
}

/* The loader allocates before the C library has its environment. */
static bool is_settled(void)
{
	if (rt_atomic_load(&state, RELAXED) == UNTRIED && environ &&
	    __sync_bool_compare_and_swap(&state, UNTRIED, JOINING)) {
		const char *address = read_environment();

		if (address && wanted.alloc_bytes)
			rt_malloc_redirect();
		settle(address);
	}
	return rt_atomic_load(&state, ACQUIRE) == SETTLED;
}

static void join_again(void *unused)
{
	int saved_errno = errno;
	struct rt_notice notice;
	bool over;

	(void)unused;
	notice = *rt_handover_notice(&grant.rings);
	over = rt_handover_over(&grant.rings);
	joined = 0;
	exceptions = false;
	state = JOINING;
	rt_alloc_forked();
	if (ring_writer_abandon(&writer)) {
		ring_set_unmap(&grant.rings);
		rt_handover_unmap_bell(grant.bell);
	}
	errno = saved_errno;
	settle(over ? NULL : notice.address);
}

/* A coroutine may fork. */
static void after_fork_in_child(void)
{
	if (joined && !rt_call_on_spare_stack(join_again, NULL))
		join_again(NULL);
}

/* pthread_atfork() allocates under its lock, so it cannot be called from malloc(). */
static __attribute__((constructor)) void start(void)
{
	if (!is_settled() || joined)
		pthread_atfork(NULL, NULL, after_fork_in_child);
}

static __attribute__((destructor)) void finish(void)
{
	if (rt_atomic_load(&joined, ACQUIRE) == getpid())
		rt_handover_show(&grant.rings, grant.bell);
}

bool rt_hooks_take_exceptions(void)
{
	return is_settled() && rt_atomic_load(&exceptions, RELAXED);
}

void *rt_hooks_allocated(void *block, size_t size, const void *caller)
{
	if (!is_settled())
		return block;
	if (rt_atomic_load(&rt_alloc_pace.asked, RELAXED))
		rt_alloc_sample(block, size, NULL, caller);
	else
		rt_alloc_countdown.left = UINT64_MAX;
	return block;
}

static bool is_ours(uint64_t frame)
{
	return frame >= (uintptr_t)__ehdr_start && frame < (uintptr_t)etext;
}

static void append_description(const struct rt_description *description)
{
	struct rt_runtime_head head = { .kind = RT_RUNTIME_FUNCTION };
	struct iovec pieces[] = { { &head, sizeof(head) },
				  { (void *)description, rt_description_size(description) } };

	ring_append(&writer, &(uint16_t){ RT_RUNTIME_SCHEMA },
		    &(struct ring_message){ rt_now() | RING_STAMP_NS, RT_TID_RUNTIME | gettid(),
					    sizeof(head) + pieces[1].iov_len, pieces, 2 });
}

/* Returns a record's start: a count, then the frames from whoever called the outermost wrapper. */
static struct iovec unwind(__u64 *words, size_t capacity, const void *caller)
{
	size_t depth = rt_unwind_self(caller, words + 1, capacity), skipped = 0;

	for (size_t i = 1; i < depth && i <= NESTED_FRAMES; i++)
		skipped = is_ours(words[i]) ? i : skipped;
	words += skipped;
	*words = rt_unwind_python(words + 1, depth - skipped, capacity - skipped,
				  &(struct rt_describer){ append_description, 0 });
	return (struct iovec){ words, (1 + *words) * sizeof(*words) };
}

static void write_hook(enum rt_hook hook, const struct iovec *pieces, size_t count,
		       const void *caller)
{
	struct iovec all[2 + count];
	struct ring_message message = { .pieces = all };
	struct ringtrace_context context = { 0 };
	struct rt_loan loan = { 0 };
	__u64 least[1 + 2];

	if (rt_atomic_load(&joined, ACQUIRE) != getpid())
		return;
	if (ring_set_orphaned(&grant.rings)) {
		rt_atomic_store(&rt_alloc_pace.asked, 0, RELAXED);
		rt_atomic_store(&exceptions, false, RELAXED);
		return;
	}
	if (caller) {
		__u64 *words = rt_spare_take(&loan);

		all[message.count++] = unwind(words ?: least, words ? RT_EVENT_FRAMES : 2, caller);
		message.tid = RT_TID_STACK;
	}
	if (caller && ringtrace_context_get)
		ringtrace_context_get(&context);
	if (rt_id_is_set(*(rt_id *)&context.activity)) {
		all[message.count++] = (struct iovec){ &context, RT_ACTIVITY_LABELS };
		message.tid |= RT_TID_ACTIVITY;
	}
	for (size_t i = 0; i < count; i++)
		all[message.count++] = pieces[i];
	for (size_t i = 0; i < message.count; i++)
		message.size += all[i].iov_len;
	message.tid |= gettid();
	message.stamp = rt_now() | RING_STAMP_NS;
	ring_append(&writer, &schemas[hook], &message);
	rt_spare_give(&loan);
}
