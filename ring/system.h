/* SPDX-License-Identifier: MIT */
/* The little that the rings ask of the kernel. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define RING_MS 1000000ull
#define RING_SECOND 1000000000ull

/* Reads the first line of a small file. Returns its length, 0 on failure. */
size_t ring_read_line(const char *path, char *line, size_t size);

/*
 * A bell is a futex, in memory that may be shared. A sleeper arms it, checks for work, and sleeps
 * unless it was rung since. Ringing is async-signal-safe, and free while the bell is not armed.
 */
void ring_bell_arm(uint32_t *bell);
void ring_bell_sleep(uint32_t *bell, uint64_t ns);
void ring_bell_ring(uint32_t *bell);
