/* SPDX-License-Identifier: MIT */
/* Clocks, small files, memory files and futexes: what the rings need of the kernel. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>
#include <time.h>

#define RT_MS 1000000ull
#define RT_SECOND 1000000000ull

/* Puts errno back at the end of the block. */
#define RT_KEEP_ERRNO int kept_errno_ __attribute__((cleanup(rt_restore_errno), unused)) = errno

static inline void rt_restore_errno(const int *kept)
{
	errno = *kept;
}

static inline uint64_t rt_nanoseconds(struct timespec time)
{
	return time.tv_sec * RT_SECOND + time.tv_nsec;
}

/* 0 if it is the clock of a thread or process that is gone. */
static inline uint64_t rt_time(clockid_t clock)
{
	struct timespec now;

	return clock_gettime(clock, &now) ? 0 : rt_nanoseconds(now);
}

static inline uint64_t rt_now(void)
{
	return rt_time(CLOCK_MONOTONIC);
}

/* Reads a small file as a string, which is empty on failure. Returns its length, or -errno. */
ssize_t rt_read_file(const char *path, char *text, size_t size);
/* Reads the first line of a small file. Returns its length, 0 on failure. */
size_t rt_read_line(const char *path, char *line, size_t size);
/*
 * In place of fopen() for reading. A child that is forked meanwhile seeks in every open stream's
 * descriptor at its exit, and in its table that number is a file of the program's.
 */
FILE *rt_open_stream(int folder, const char *path);

/* `ulimit -f`, which holds for memory files too. */
uint64_t rt_file_size_limit(void);
/* 0 or -errno. Past the limit that is -EFBIG, without the signal. */
int rt_resize_file(int fd, uint64_t size);
/* A file in memory that can be sealed, or -errno. */
int rt_memory_file(uint64_t size);
/* Replaces the memory at @start with the file's, or on -errno leaves it as it is. */
int rt_map_over(void *start, size_t size, int fd);

/*
 * A bell is a futex, in memory that may be shared. A sleeper arms it, checks for work, and sleeps
 * unless it was rung since. Ringing is async-signal-safe, and free while the bell is not armed.
 * None of the three changes errno.
 */
void rt_bell_arm(uint32_t *bell);
void rt_bell_sleep(uint32_t *bell, uint64_t ns);
void rt_bell_ring(uint32_t *bell);
