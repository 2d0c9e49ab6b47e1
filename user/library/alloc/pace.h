/* SPDX-License-Identifier: MIT */
/*
 * Picks allocations in two steps. First every byte is as likely to be picked as any other: the gaps
 * between picked bytes are exponential. Then, where picks come too fast, only some are kept. A
 * block's weight is its size over its chance of passing both, so no estimate is biased.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RT_MAX_SAMPLES_A_SECOND 10000
#define RT_SITE_BITS 12

/* A process's. Threads race on it, and can only blur the rate. */
struct rt_pace {
	uint64_t asked; /* the mean gap in bytes, or 0 while nothing is sampled */
	/* Budgets of samples, each as the time up to which its income is spent. */
	uint64_t common __attribute__((aligned(64))), first_picks, later_picks;
	struct rt_site {
		uint32_t picks;	 /* made while the common budget was short */
		uint32_t second; /* of the last */
	} sites[1 << RT_SITE_BITS];
};

/* A thread's. Zeroed at first. */
struct rt_countdown {
	uint64_t left; /* bytes to the picked one */
	uint64_t mean; /* with which that was drawn, or 0 if it was not */
	uint64_t random;
};

/* Counts an allocation that needs no more than that. */
static inline bool rt_countdown_passes(struct rt_countdown *countdown, uint64_t size)
{
	if (__builtin_expect(size >= countdown->left, 0))
		return false;
	countdown->left -= size;
	return true;
}

/*
 * Counts one that did not pass, at @now in ns. @site is any number that tells where it comes from.
 * Returns its weight, or 0 if it is not sampled.
 */
uint64_t rt_pace_weigh(struct rt_pace *pace, struct rt_countdown *countdown, uint64_t size,
		       uint64_t site, uint64_t now);
