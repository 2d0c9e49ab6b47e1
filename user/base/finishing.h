/* SPDX-License-Identifier: MIT */
/*
 * A writer holds flock() on its trace, and its finisher a lock on one byte far past the end. A file
 * that has only the second is being finished, which takes a moment.
 */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/file.h>
#include <unistd.h>

#define RT_FINISHER_LOCK ((struct flock){ .l_type = F_WRLCK, .l_start = INT64_MAX - 1, .l_len = 1 })
#define RT_FINISHING_TIMEOUT_MS 10000

static inline bool rt_is_being_finished(int fd)
{
	struct flock lock = RT_FINISHER_LOCK;

	return !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_start == RT_FINISHER_LOCK.l_start &&
	       lock.l_type != F_UNLCK && !flock(fd, LOCK_SH | LOCK_NB) && !flock(fd, LOCK_UN);
}

/* Before reading a file, on which the caller holds no flock(). */
static inline void rt_await_finisher(int fd)
{
	for (int ms = 0; ms < RT_FINISHING_TIMEOUT_MS && rt_is_being_finished(fd); ms++)
		usleep(1000);
}
