/* SPDX-License-Identifier: MIT */
/*
 * What the wrappers of malloc, operator new and throw share. They are libringtrace-hooks.so, which
 * `record` preloads. A call that is not sampled only counts down and jumps on.
 */
#pragma once

#include "user/library/alloc/alloc.h"
#include "user/preload/alloc/redirect.h"

#define EXPORTED __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

/* hooks.c */

/* Joins the recorder if that is due, as other libraries' constructors run before ours. */
bool rt_hooks_take_exceptions(void);
/* For an allocation that did not pass the countdown. Returns @block, which may be NULL. */
void *rt_hooks_allocated(void *block, size_t size, const void *caller);

/* malloc.c */

/* Finds the next allocator, which must come before any countdown is set. */
void rt_malloc_find(void);
/* Makes the calls that pass a preloaded library by come to our wrappers. Call it once. */
void rt_malloc_redirect(void);

/* An allocator's entry point takes at most four words, which are passed on unseen. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d
typedef uintptr_t rt_entry_fn(PARAMETERS);

enum rt_entry_kind {
	ALLOCATES, /* returns the block */
	STORES,	   /* puts it where its first argument points, and returns an error number */
	MOVES,	   /* as realloc() */
	RESIZES,   /* in place, and returns the size that the block then has */
	FREES,
};

/* Makes a call that may be sampled, or may free a block that was. */
__attribute__((cold)) uintptr_t rt_malloc_watch(PARAMETERS, void **next, enum rt_entry_kind kind,
						size_t size, const void *caller);

/* A thread's first call never passes the countdown, so only a free can pass without a @next. */
#define RT_WRAPPER(linkage, kind, name, size)                                                  \
	static void *next_##name;                                                              \
	linkage uintptr_t wrap_##name(PARAMETERS)                                              \
	{                                                                                      \
		rt_entry_fn *next = rt_atomic_load(&next_##name, RELAXED);                     \
                                                                                               \
		if ((kind < MOVES || !rt_blocks_may_have(&rt_alloc_blocks, (void *)a)) &&      \
		    (kind == FREES ? !!next : rt_countdown_passes(&rt_alloc_countdown, size))) \
			return next(a, b, c, d);                                               \
		return rt_malloc_watch(a, b, c, d, &next_##name, kind, size, CALLER);          \
	}

/* extensions.c */

/* Wraps those other entry points that the library with @allocator in it has. */
void rt_extensions_redirect(const void *allocator);

/* runtime.c */

/* The definition of a C++ symbol that comes after ours in the global scope, or NULL. */
void *rt_runtime_next(const char *name);
/* Failing that, the one that the code at @caller would have been bound to. Never NULL. */
void *rt_runtime_of(const void *caller, const char *name);
