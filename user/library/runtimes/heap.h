/* SPDX-License-Identifier: MIT */
/* Between those who ask for a heap's report (heap.c), and its batches (heap_report.c). */
#pragma once

#include "user/include/ringtrace.h"

bool rt_heap_exists(const struct ringtrace_heap *handle);

/*
 * Claims the sessions that want some of @parts. Returns the report's number, or -errno. Only
 * those that asked for a graph get one, so the others see a plain collection.
 */
int64_t rt_heap_claim(const struct ringtrace_heap *handle, unsigned parts);
/* Sends a CLR event to those of them that get all of @with and none of @without. */
void rt_heap_send(unsigned id, const void *payload, size_t size, unsigned with, unsigned without);
/* 0 while any of them is left. */
int rt_heap_failure(void);
/* Returns the first error that any met. */
int rt_heap_release(void);
