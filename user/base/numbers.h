/* SPDX-License-Identifier: MIT */
/* Arithmetic that does not overflow. */
#pragma once

#include <stdint.h>

/* -1, 0 or 1, for qsort(). */
#define RT_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* The nearest that 64 bits hold. */
static inline int64_t rt_saturate(__int128 value)
{
	return value > INT64_MAX ? INT64_MAX : value < INT64_MIN ? INT64_MIN : (int64_t)value;
}
