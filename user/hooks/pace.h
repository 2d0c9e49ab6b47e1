/* SPDX-License-Identifier: MIT */
/*
 * Picks allocations so that every byte is as likely to be picked as any other: the gaps between
 * picked bytes are exponential. A block's weight is its size over its chance of being picked. The
 * mean gap may change between any two allocations without biasing that, as such gaps have no
 * memory.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RT_MAX_SAMPLES_A_SECOND 10000

/* A process's. Threads race on it, and can only blur the rate. */
struct rt_pace {
	uint64_t asked; /* the mean gap in bytes, or 0 while nothing is sampled */
	uint64_t mean;	/* in force: more than @asked while samples come too fast */
	uint64_t since, samples;
};

/* A thread's. Zeroed at first. */
struct rt_countdown {
	uint64_t left;	 /* bytes until the pace is next looked at */
	uint64_t beyond; /* and from there to the picked byte */
	uint64_t mean;	 /* with which that was drawn, or 0 if it was not */
	uint64_t random;
};

void rt_pace_set(struct rt_pace *pace, uint64_t mean);

/* Counts an allocation that needs no more than that. */
static inline bool rt_countdown_passes(struct rt_countdown *countdown, uint64_t size)
{
	if (__builtin_expect(size >= countdown->left, 0))
		return false;
	countdown->left -= size;
	return true;
}

/* Counts one that did not pass, at @now in ns. Returns its weight, or 0 if it is not picked. */
uint64_t rt_pace_weigh(struct rt_pace *pace, struct rt_countdown *countdown, uint64_t size,
		       uint64_t now);
