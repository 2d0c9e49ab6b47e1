/* SPDX-License-Identifier: MIT */
/*
 * Unwinds the calling thread. Async-signal-safe: no lock, no allocation, no fault whatever the
 * stack holds, and errno is left alone. Call frame information runs on a spare stack.
 *
 * Frames are as bpf/sample.h describes them, leaf first. At most @capacity are stored, the marker
 * of a stack that is not whole included; RT_USER_FRAMES + 1 is the usual, and 2 the least.
 */
#pragma once

#include <stddef.h>
#include <ucontext.h>

#include "bpf/frames.h"

/* From where a signal interrupted the thread. Returns the number of frames. */
size_t rt_unwind_context(const ucontext_t *context, __u64 *frames, size_t capacity);
/*
 * From the caller, or if @leaf is not NULL, from the frame which that return address is in. On a
 * coroutine's or a signal handler's own stack, the whole walk runs on a spare one.
 */
size_t rt_unwind_self(const void *leaf, __u64 *frames, size_t capacity);
