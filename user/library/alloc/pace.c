// SPDX-License-Identifier: MIT
/* Without libm, which a traced program need not have loaded. */
#include "user/library/alloc/pace.h"

#include <math.h>
#include <sys/param.h>

#include "ring/clock.h"

#define RESERVED_A_SECOND (RT_MAX_SAMPLES_A_SECOND / 10)
#define FIRST_PICKS 100
/* A pick may take this part of what a budget has left, which so follows the latest few gaps. */
#define SMOOTHING 32
#define LEAST_CREDIT_NS 64 /* every pick has a chance, also by a clock that stands */

struct budget {
	int64_t interval; /* in which it earns a sample, in ns */
	int64_t burst;	  /* how many it can save up */
};

/*
 * A site is a caller, a depth of the stack and a size to a power of two. While the common budget is
 * used up, a site keeps its first picks all the same, so a burst thins neither what follows it nor
 * what is allocated beside it. It keeps its nth with a chance of FIRST_PICKS / n, so a brief burst
 * is estimated within 7 % too. Each of those two has a budget that the other cannot drain.
 */
static const struct budget common = { RT_SECOND / (RT_MAX_SAMPLES_A_SECOND - 2 * RESERVED_A_SECOND),
				      1000 };
static const struct budget reserve = { RT_SECOND / RESERVED_A_SECOND, 2500 };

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

/* Returns as much of the chance @wanted as the budget can pay for. */
static double buy(const struct budget *budget, uint64_t *spent, double wanted, uint64_t now)
{
	int64_t full = (budget->burst + SMOOTHING) * budget->interval;
	uint64_t until = rt_atomic_load(spent, RELAXED);
	int64_t credit = (int64_t)(now - until);
	double price;

	if (!until || credit > full)
		rt_atomic_store(spent, now - (credit = full), RELAXED);
	price = MIN((double)MAX(credit, LEAST_CREDIT_NS) / SMOOTHING,
		    wanted * (double)budget->interval);
	__atomic_fetch_add(spent, (uint64_t)price, __ATOMIC_RELAXED);
	return price / (double)budget->interval;
}

/* Returns the pick's number. A site starts afresh after a whole second without any. */
static uint32_t count_pick(struct rt_site *site, uint32_t second)
{
	uint32_t picks = second > rt_atomic_load(&site->second, RELAXED) + 1
				 ? 0
				 : rt_atomic_load(&site->picks, RELAXED);

	picks += picks < UINT32_MAX;
	rt_atomic_store(&site->picks, picks, RELAXED);
	rt_atomic_store(&site->second, second, RELAXED);
	return picks;
}

/* The chance that a pick is kept. */
static double thin(struct rt_pace *pace, uint64_t size, uint64_t site, uint64_t now)
{
	uint64_t key = site ^ (uint64_t)__builtin_clzll(size | 1) << 56;
	double kept = buy(&common, &pace->common, 1, now), due;
	uint32_t picks;

	if (kept == 1)
		return 1;
	picks = count_pick(&pace->sites[next_random(&key) >> (64 - RT_SITE_BITS)], now / RT_SECOND);
	due = MIN((double)FIRST_PICKS / picks, 1) - kept;
	if (due <= 0)
		return kept;
	return kept + buy(&reserve, picks > FIRST_PICKS ? &pace->later_picks : &pace->first_picks,
			  due, now);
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
	uint64_t asked = rt_atomic_load(&pace->asked, RELAXED), weight = 0;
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
