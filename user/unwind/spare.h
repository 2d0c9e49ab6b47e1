/* SPDX-License-Identifier: MIT */
/*
 * Memory of our own for work that a thread's stack may have no room for: a coroutine's can be 2 KB,
 * and nothing tells how much is left. Async-signal-safe; calls may nest, and errno is left alone.
 */
#pragma once

#include <stdbool.h>

#define RT_SPARE_SIZE (32 << 10)

/* A local variable of the borrower. Its address marks the memory as taken. */
struct rt_loan {
	struct rt_spare *spare;
};

/* Returns RT_SPARE_SIZE bytes, or NULL if there is no memory. */
void *rt_spare_take(struct rt_loan *loan);
/* Also after a failure. */
void rt_spare_give(const struct rt_loan *loan);

/* Calls @function on a spare stack, with all signals blocked. False if there is no memory. */
bool rt_call_on_spare_stack(void (*function)(void *), void *argument);
