/* SPDX-License-Identifier: MIT */
/*
 * Allocations and exceptions are asked for in a session's list of providers, by name and never by
 * '*'. The options add those entries, so they reach a program by whatever way its session does.
 */
#pragma once

#include "user/include/ringtrace.h"
#include "user/protocol/records/hooks.h"

/* What is asked of libringtrace-hooks.so: the bytes between samples, then any letter for throws. */
#define RT_HOOKS_VARIABLE "RINGTRACE_HOOKS"
#define RT_HOOKS_ENTRIES_SIZE 128 /* the most that they add to a list */

struct rt_hooks {
	uint64_t alloc_bytes; /* or 0 */
	bool exceptions;
};

/* What @providers, which may be NULL, asks of @origin. */
struct rt_hooks rt_hooks_wanted(const char *providers, enum rt_origin origin);
/* The providers of @options with those entries, to be freed. NULL if memory ran out. */
char *rt_hooks_providers(const struct ringtrace_options *options);

#define RT_MAX_ALLOC_BYTES (1ull << 40)
