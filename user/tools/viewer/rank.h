/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdint.h>

/* The indices below @count, sorted by @compare. The caller frees them; NULL if memory ran out. */
uint32_t *rt_rank(uint32_t count, int (*compare)(uint32_t, uint32_t, const void *context),
		  const void *context);
