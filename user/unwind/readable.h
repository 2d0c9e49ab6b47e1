/* SPDX-License-Identifier: MIT */
/* Which of our own memory can be read without a fault. Async-signal-safe; errno is left alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RT_PROBED_SIZE 4096 /* the smallest page */

struct rt_range {
	uint64_t start, size;
};

/* Asks the kernel about the page that holds @address. */
bool rt_readable(uint64_t address);
/* What is known to be this thread's stack; it holds @sp unless that is on some other stack. */
struct rt_range rt_own_stack(uint64_t sp);
