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
/*
 * Counts a realloc() that gave @block. Take @old's @number before the call, as its address may be
 * another thread's before that returns.
 */
void *rt_malloc_resized(const void *old, uint32_t number, void *block, size_t size,
			const void *caller);

/* extensions.c */

/* Wraps those other entry points that the library with @allocator in it has. */
void rt_extensions_redirect(const void *allocator);

/* runtime.c */

/* The definition of a C++ symbol that comes after ours in the global scope, or NULL. */
void *rt_runtime_next(const char *name);
/* Failing that, the one that the code at @caller would have been bound to. Never NULL. */
void *rt_runtime_of(const void *caller, const char *name);
