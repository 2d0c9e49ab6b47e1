/* SPDX-License-Identifier: MIT */
/* Allocations and exceptions as a trace has them; see docs/reference/allocations.md. */
#pragma once

#include <stdbool.h>

#define RT_PROVIDER_ALLOCATIONS "Ringtrace-Allocations"
#define RT_PROVIDER_EXCEPTIONS "Ringtrace-Exceptions"

/* Who wrote an event, as its keyword. A process's two heaps number their blocks apart. */
enum rt_origin {
	RT_INTERPOSED = 0x1, /* libringtrace-hooks.so */
	RT_REPORTED = 0x2,   /* the program, by ringtrace_allocated() and its like */
};

enum rt_hook {
	RT_BEGIN, /* no block from before is held any more */
	RT_ALLOC,
	RT_FREE,
	RT_THROW,
	RT_RETHROW,
	RT_CATCH,
	RT_HOOKS
};

static inline bool rt_hook_has_stack(enum rt_hook hook)
{
	return hook != RT_BEGIN && hook != RT_FREE;
}

/* The block number of a sample whose free will not be seen. */
#define RT_UNTRACKED 0
