/* SPDX-License-Identifier: MIT */
/* For the programs of library.py, which print a name and a figure on each line. */
#pragma once

#include <err.h>
#include <stdio.h>
#include <time.h>

#define CHECK(call) ((call) ? errx(1, "%s failed", #call) : (void)0)

static inline double cpu_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static inline void tell(const char *name, double figure)
{
	printf("%s\t%f\n", name, figure);
}
