/* SPDX-License-Identifier: MIT */
/*
 * The handles of providers and events. None is given out twice, and what one stands for is never
 * freed, so a thread may look one up while another closes it. The rest needs the events' lock.
 */
#pragma once

#include <stdint.h>

#define RT_MAX_HANDLES (1 << 16)

/* An event's @owner is its provider's handle, and a provider's is 0. Returns 0 without room. */
uintptr_t rt_handle_open(void *object, uintptr_t owner);
void rt_handle_close(uintptr_t handle);

/* NULL unless @handle is open, and of that kind. */
void *rt_handle_provider(const void *handle);
void *rt_handle_event(const void *handle);

/* The handle that follows @last, or 0 for the first, among @owner's. Returns 0 after the last. */
uintptr_t rt_handle_next(uintptr_t owner, uintptr_t last);
