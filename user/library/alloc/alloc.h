/* SPDX-License-Identifier: MIT */
/*
 * What the library and libringtrace-hooks.so share, each with a copy of its own: the events, and
 * the sampling of one heap. Nothing here locks, allocates or changes errno.
 */
#pragma once

#include "user/include/ringtrace.h"
#include "user/library/alloc/blocks.h"
#include "user/library/alloc/pace.h"
#include "user/protocol/records/hooks.h"

#define RT_HIDDEN __attribute__((visibility("hidden")))

extern struct rt_pace rt_alloc_pace RT_HIDDEN;
extern struct rt_blocks rt_alloc_blocks RT_HIDDEN;
/* Any other model may allocate at a thread's first use. */
extern __thread struct rt_countdown rt_alloc_countdown RT_HIDDEN
	__attribute__((tls_model("initial-exec")));

struct ringtrace_declaration rt_hook_declaration(enum rt_origin origin, enum rt_hook hook);
/* Each of the two sets this first. @caller is where a stack starts, if the event has one. */
extern void (*rt_hook_write)(enum rt_hook hook, const struct iovec *pieces, size_t count,
			     const void *caller) RT_HIDDEN;
/* Two pieces for a string, of which so much is kept as fits any event. */
void rt_hook_text(struct iovec pieces[2], const char *text);

/* For a block that did not pass the countdown. @type may be NULL. */
void rt_alloc_sample(const void *block, size_t size, const char *type, const void *caller);
/* Before anybody can be given the address again. */
void rt_alloc_freed(const void *block);
/* Likewise, for a block that rt_blocks_take() has given its @number. */
void rt_alloc_release(const void *block, uint32_t number);
/* In the child of a fork. What it inherits counts as the parent's. */
void rt_alloc_forked(void);
