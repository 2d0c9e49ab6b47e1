/* SPDX-License-Identifier: MIT */
/*
 * What each thread keeps for its events: its id, its span and its random numbers. Only it writes
 * there, and samplers read its activity.
 */
#pragma once

#include "bpf/activity.h"
#include "user/include/ringtrace.h"
#include "user/protocol/records/labels.h"

#define RT_KNOWN_DEPTH 8

struct rt_thread_state {
	uint64_t tag;	      /* 0 until the thread has asked for its id */
	uint64_t random;      /* 0 until it is seeded */
	uint64_t batch_start; /* see @batch; here it aligns @context */
	uint64_t magic;
	struct ringtrace_context context;
	rt_id related;
	/* The spans that it is in: how many, and the low half of the innermost ones' ids. */
	uint32_t depth, entered[RT_KNOWN_DEPTH];
	/* Of its outermost spans that are off: how many may skip the clock, and a count to 64. */
	uint32_t untimed, batch;
} __attribute__((aligned(16)));

_Static_assert(offsetof(struct rt_thread_state, context.activity) -
			       offsetof(struct rt_thread_state, magic) ==
		       offsetof(struct rt_activity_mark, activity),
	       "samplers read these as a struct rt_activity_mark");

/* Any other model may allocate at a thread's first use, in a library that dlopen() loaded. */
extern __thread struct rt_thread_state rt_self
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

__attribute__((cold)) void rt_thread_identify(void);
/* Identifies it too. */
__attribute__((cold)) void rt_thread_seed(void);

/* Of an id, where two plain loads beat one of a vector. */
typedef uint64_t rt_half __attribute__((aligned(1), may_alias));

static inline bool rt_is_zero(const void *id)
{
	const rt_half *halves = id;

	return !(halves[0] | halves[1]);
}

static inline bool rt_context_is_empty(const struct ringtrace_context *context)
{
	return !context->span_id && rt_is_zero(&context->activity);
}

/* Before the thread has an activity, or writes a record. */
static inline uint32_t rt_thread_id(void)
{
	if (__builtin_expect(!rt_self.tag, 0))
		rt_thread_identify();
	return ring_tag_tid(rt_self.tag);
}

/* In a thread that is seeded. The second half is wyrand's next number, but never 0. */
static inline rt_id rt_thread_random(void)
{
	uint64_t state = rt_self.random += 0xa0761d6478bd642f;
	__uint128_t product = (__uint128_t)state * (state ^ 0xe7037ed1a0b428db);

	return (rt_id){ product, ((uint64_t)(product >> 64) ^ (uint64_t)product) ?: 1 };
}
