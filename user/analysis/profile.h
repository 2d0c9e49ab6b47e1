/* SPDX-License-Identifier: MIT */
/* Weights summed by named stack, over any number of traces. */
#pragma once

#include "user/analysis/trace.h"

#define RT_PROFILE_MAX_BYTES ((size_t)1 << 30)

enum rt_profile_kind {
	RT_PROFILE_CPU,	    /* in samples */
	RT_PROFILE_OFF_CPU, /* in ns */
};

struct rt_profile {
	enum rt_profile_kind kind;
	struct nt_table functions; /* processes' names too */
	struct nt_table stacks;
	uint64_t weight;
	struct nt_buffer key, scratch;
};

struct rt_function {
	const char *name;
	const char *module;
	bool kernel;
};

struct rt_stack {
	const char *process;
	const uint32_t *functions; /* leaf first */
	size_t depth;
	uint64_t weight;
};

struct rt_hot {
	uint32_t function;
	uint64_t self;
	uint64_t total; /* a recursive function counts once in a stack */
};

void rt_profile_init(struct rt_profile *profile, enum rt_profile_kind kind);
void rt_profile_free(struct rt_profile *profile);

/* Reads @trace to its end, and adds the events of our kind. -ENOMEM, or -E2BIG past the limit. */
int rt_profile_add_samples(struct rt_profile *profile, struct rt_trace *trace);

struct rt_function rt_profile_function(const struct rt_profile *profile, uint32_t index);
/* For an @index below @stacks.count. An event without a stack has the one frame "[no stack]". */
struct rt_stack rt_profile_stack(const struct rt_profile *profile, uint32_t index);
/* The functions by self weight, then total. The caller frees them; NULL if memory ran out. */
struct rt_hot *rt_profile_hottest(const struct rt_profile *profile, size_t *count);
