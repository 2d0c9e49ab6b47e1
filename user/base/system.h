/* SPDX-License-Identifier: MIT */
/* The little that the rings, and all above them, ask of the kernel. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>
#include <time.h>

#define RING_MS 1000000ull
#define RING_SECOND 1000000000ull

static inline uint64_t ring_nanoseconds(struct timespec time)
{
	return time.tv_sec * RING_SECOND + time.tv_nsec;
}

/* 0 if it is the clock of a thread or process that is gone. */
static inline uint64_t ring_time(clockid_t clock)
{
	struct timespec now;

	return clock_gettime(clock, &now) ? 0 : ring_nanoseconds(now);
}

static inline uint64_t ring_now(void)
{
	return ring_time(CLOCK_MONOTONIC);
}

/* Reads a small file as a string, which is empty on failure. Returns its length, or -errno. */
ssize_t ring_read_file(const char *path, char *text, size_t size);
/* Reads the first line of a small file. Returns its length, 0 on failure. */
size_t ring_read_line(const char *path, char *line, size_t size);
/*
 * In place of fopen() for reading. A child that is forked meanwhile seeks in every open stream's
 * descriptor at its exit, and in its table that number is a file of the program's.
 */
FILE *ring_open_stream(int folder, const char *path);

/* `ulimit -f`, which holds for memory files too. */
uint64_t ring_file_size_limit(void);
/* 0 or -errno. Past the limit that is -EFBIG, without the signal. */
int ring_resize_file(int fd, uint64_t size);
/* A file in memory that can be sealed, or -errno. */
int ring_memory_file(uint64_t size);
/* Replaces the memory at @start with the file's, or on -errno leaves it as it is. */
int ring_map_over(void *start, size_t size, int fd);

/*
 * A bell is a futex, in memory that may be shared. A sleeper arms it, checks for work, and sleeps
 * unless it was rung since. Ringing is async-signal-safe, and free while the bell is not armed.
 * None of the three changes errno.
 */
void ring_bell_arm(uint32_t *bell);
void ring_bell_sleep(uint32_t *bell, uint64_t ns);
void ring_bell_ring(uint32_t *bell);
