/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Says which fast paths writers may take. @rseq needs a writer that was opened with it. */
void rt_emit_use(bool rseq, bool counter);
/* Writers go over to CLOCK_MONOTONIC. Returns whether they were using the counter. */
bool rt_emit_drop_counter(void);
/* In the child of a fork. */
void rt_emit_forget_thread(void);

/* Writes an event into one session alone. @schema is its gate, as in ring_append(). */
void rt_emit_to(unsigned slot, const uint16_t *schema, const void *payload, size_t size);
