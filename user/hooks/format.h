/* SPDX-License-Identifier: MIT */
/* Allocations and exceptions as a trace has them; docs/allocations.md lists the fields. */
#pragma once

#define RT_PROVIDER_ALLOCATIONS "Ringtrace-Allocations"
#define RT_PROVIDER_EXCEPTIONS "Ringtrace-Exceptions"

/* Who wrote an event, as its keyword. A process's two heaps number their blocks apart. */
enum rt_origin {
	RT_INTERPOSED = 0x1, /* libringtrace-preload.so */
	RT_REPORTED = 0x2,   /* the program, by ringtrace_allocated() and its like */
};

enum rt_heap_event {
	RT_HEAP_BEGIN, /* no block from before is held any more */
	RT_HEAP_ALLOC,
	RT_HEAP_FREE,
	RT_HEAP_EVENTS
};

enum rt_exception_event {
	RT_THROW,
	RT_RETHROW,
	RT_CATCH,
	RT_EXCEPTION_EVENTS
};

#define RT_EVENT_ID(origin, event) (10 * (origin) + (event))

/* The block number of a sample whose free will not be seen. */
#define RT_UNTRACKED 0
