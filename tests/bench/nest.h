/* SPDX-License-Identifier: MIT */
/* NEST_15 defines nest_15(), which reaches the includer's nest_0() through distinct functions. */
#pragma once

#include <stdint.h>

/* clang-format off */
#define NEST(outer, inner)						\
	static __attribute__((noinline)) void nest_##outer(uint64_t a, uint64_t b) \
	{								\
		volatile char locals[8 * (outer)];			\
									\
		locals[0] = 0;						\
		nest_##inner(a, b);					\
		locals[0]++;						\
	}

#define NEST_15								\
	NEST(1, 0) NEST(2, 1) NEST(3, 2) NEST(4, 3) NEST(5, 4)		\
	NEST(6, 5) NEST(7, 6) NEST(8, 7) NEST(9, 8) NEST(10, 9)		\
	NEST(11, 10) NEST(12, 11) NEST(13, 12) NEST(14, 13) NEST(15, 14)
/* clang-format on */
