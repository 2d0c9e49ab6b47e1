/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(call, result) expect((long)(call), (long)(result), #call, __LINE__)

static inline void expect(long got, long wanted, const char *call, int line)
{
	if (got == wanted)
		return;
	fprintf(stderr, "line %d: %s is %ld, not %ld\n", line, call, got, wanted);
	exit(1);
}
