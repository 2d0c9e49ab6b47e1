// SPDX-License-Identifier: MIT
/* Without libm, which a traced program need not have loaded. */
#include "user/hooks/pace.h"

#include <math.h>
#include <sys/param.h>

#include "ring/clock.h"

#define RESERVED_A_SECOND (RT_MAX_SAMPLES_A_SECOND / 10)
/* A pick may take this part of what a budget has left, which so follows the latest few gaps. */
#define SMOOTHING 32
#define LEAST_CREDIT_NS 64 /* every pick has a chance, also by a clock that stands */

struct budget {
	int64_t interval; /* in which it earns a sample, in ns */
	int64_t burst;	  /* how many it can save up */
};

/*
 * A site is a caller, a depth of the stack and a size to a power of two. While some sites use up
 * the common budget, the others draw on the reserve, each within a small budget of its own. So a
 * burst thins neither what follows it nor what is allocated beside it.
 */
static const struct budget common = { RING_SECOND / (RT_MAX_SAMPLES_A_SECOND - RESERVED_A_SECOND),
				      1000 };
static const struct budget reserve = { RING_SECOND / RESERVED_A_SECOND, 4000 };
static const struct budget of_site = { RING_SECOND / 10, 100 };

void rt_pace_set(struct rt_pace *pace, uint64_t mean)
{
	ring_store(&pace->asked, mean, RELAXED);
}

/* SplitMix64. */
static uint64_t next_random(uint64_t *state)
{
	uint64_t bits = *state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

/* -ln(@bits / 2^64), from its exponent and the series of artanh. */
static double exponential(uint64_t bits)
{
	int zeros = __builtin_clzll(bits);
	double fraction = (double)(bits << zeros) * 0x1p-64;
	double x = (1 - fraction) / (1 + fraction), sum = 0;

	for (int n = 17; n > 0; n -= 2)
		sum = sum * x * x + 1.0 / n;
	return zeros * M_LN2 + 2 * x * sum;
}

/* 1 - e^-x: by its series for x / 1024, then doubled ten times. */
static double chance(double x)
{
	double y = MIN(x, 64) / 1024, p = y * (1 - y / 2 * (1 - y / 3 * (1 - y / 4)));

	for (int i = 0; i < 10; i++)
		p *= 2 - p;
	return p;
}

static void draw(struct rt_countdown *countdown, uint64_t mean)
{
	countdown->mean = mean;
	countdown->left =
		1 + (uint64_t)(exponential(next_random(&countdown->random) | 1) * (double)mean);
}

/* The chance that a budget can pay for. */
static double afford(const struct budget *budget, uint64_t *spent, uint64_t now)
{
	int64_t full = (budget->burst + SMOOTHING) * budget->interval;
	uint64_t until = ring_load(spent, RELAXED);
	int64_t credit = (int64_t)(now - until);

	if (!until || credit > full)
		ring_store(spent, now - (credit = full), RELAXED);
	return MIN((double)MAX(credit, LEAST_CREDIT_NS) / (double)(SMOOTHING * budget->interval),
		   1);
}

static void spend(const struct budget *budget, uint64_t *spent, double paid)
{
	__atomic_fetch_add(spent, (uint64_t)(paid * (double)budget->interval), __ATOMIC_RELAXED);
}

/* The chance that a pick is kept. */
static double thin(struct rt_pace *pace, uint64_t size, uint64_t site, uint64_t now)
{
	uint64_t key = site ^ (uint64_t)__builtin_clzll(size) << 56;
	double kept = afford(&common, &pace->common, now), own, shared;
	uint64_t *of_this_site;

	spend(&common, &pace->common, kept);
	if (kept == 1)
		return 1;
	of_this_site = &pace->sites[next_random(&key) >> (64 - RT_SITE_BITS)];
	own = afford(&of_site, of_this_site, now);
	shared = afford(&reserve, &pace->reserve, now);
	own = MIN(MIN(own, shared), 1 - kept);
	spend(&of_site, of_this_site, own);
	spend(&reserve, &pace->reserve, own);
	return kept + own;
}

static double uniform(struct rt_countdown *countdown)
{
	return (double)(next_random(&countdown->random) >> 11) * 0x1p-53;
}

static uint64_t weight_of(struct rt_countdown *countdown, uint64_t size, double kept)
{
	double weight = (double)size / chance((double)size / (double)countdown->mean) / kept;

	/* Rounded by lot, or small weights would be biased. */
	weight += uniform(countdown);
	return weight < 0x1p63 ? MAX((uint64_t)weight, size) : size;
}

uint64_t rt_pace_weigh(struct rt_pace *pace, struct rt_countdown *countdown, uint64_t size,
		       uint64_t site, uint64_t now)
{
	uint64_t asked = ring_load(&pace->asked, RELAXED), weight = 0;
	double kept;

	if (!asked)
		return 0;
	if (!countdown->mean) {
		countdown->random = countdown->random ?: now ^ (uintptr_t)countdown << 16;
		draw(countdown, asked);
		if (rt_countdown_passes(countdown, size))
			return 0;
	}
	kept = thin(pace, size, site, now);
	if (uniform(countdown) < kept)
		weight = weight_of(countdown, size, kept);
	draw(countdown, asked);
	return weight;
}
