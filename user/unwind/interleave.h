/* SPDX-License-Identifier: MIT */
/* Makes one stack of a thread's native frames and its interpreter's. Async-signal-safe. */
#pragma once

#include <stddef.h>

#include "bpf/interpreted.h"

enum rt_native_role {
	RT_ROLE_PLAIN,
	RT_ROLE_LOOP,	   /* the interpreter's, whose place a run of saved frames takes */
	RT_ROLE_GENERATED, /* if it has called the loop, it only repeats a name, and is left out */
};

struct rt_interleaving {
	enum rt_runtime runtime;
	const __u64 *frames; /* the native ones, leaf first, perhaps ending in a marker */
	const __u8 *roles;   /* of each of those */
	size_t depth;
	const __u64 *saved; /* as bpf/interpreted.h has them */
	size_t count;
};

/* Returns the depth. One of @capacity, which is at least 1, ends in a marker. */
size_t rt_interleave(const struct rt_interleaving *parts, __u64 *stack, size_t capacity);
