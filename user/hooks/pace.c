// SPDX-License-Identifier: MIT
/* Without libm, which a traced program need not have loaded. */
#include "user/hooks/pace.h"

#include <math.h>
#include <sys/param.h>

#include "ring/clock.h"

#define WINDOW_NS (RING_SECOND / 10)
#define WINDOW_SAMPLES (RT_MAX_SAMPLES_A_SECOND / 10)
#define MAX_MEAN 0x1p50
/* After so many of the gaps that were asked for, a thread sees whether the thinning has eased. */
#define GAPS_TO_A_LOOK 64

void rt_pace_set(struct rt_pace *pace, uint64_t mean)
{
	ring_store(&pace->mean, mean, RELAXED);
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

static void draw(struct rt_countdown *countdown, uint64_t mean, uint64_t asked)
{
	uint64_t gap =
		1 + (uint64_t)(exponential(next_random(&countdown->random) | 1) * (double)mean);

	countdown->mean = mean;
	countdown->left = MIN(gap, GAPS_TO_A_LOOK * asked);
	countdown->beyond = gap - countdown->left;
}

/* At the end of a window, sets the mean that would have just filled it. */
static void adapt(struct rt_pace *pace, uint64_t asked, bool picked, uint64_t now)
{
	uint64_t samples = __atomic_add_fetch(&pace->samples, picked, __ATOMIC_RELAXED);
	uint64_t since = ring_load(&pace->since, RELAXED);
	double mean = (double)ring_load(&pace->mean, RELAXED);

	if (now <= since || (samples < WINDOW_SAMPLES && now - since < WINDOW_NS) ||
	    !__atomic_compare_exchange_n(&pace->since, &since, now, false, __ATOMIC_RELAXED,
					 __ATOMIC_RELAXED))
		return;
	ring_store(&pace->samples, 0, RELAXED);
	mean *= (double)samples * RING_SECOND / RT_MAX_SAMPLES_A_SECOND / (double)(now - since);
	ring_store(&pace->mean, MAX((uint64_t)MIN(mean, MAX_MEAN), asked), RELAXED);
}

static uint64_t weight_of(struct rt_countdown *countdown, uint64_t size)
{
	double weight = (double)size / chance((double)size / (double)countdown->mean);

	/* Rounded by lot, or small weights would be biased. */
	weight += (double)next_random(&countdown->random) * 0x1p-64;
	return weight < 0x1p63 ? MAX((uint64_t)weight, size) : size;
}

uint64_t rt_pace_weigh(struct rt_pace *pace, struct rt_countdown *countdown, uint64_t size,
		       uint64_t now)
{
	uint64_t asked = ring_load(&pace->asked, RELAXED), weight = 0;

	if (!asked)
		return 0;
	if (!countdown->mean) {
		countdown->random = countdown->random ?: now ^ (uintptr_t)countdown << 16;
		draw(countdown, MAX(ring_load(&pace->mean, RELAXED), asked), asked);
		if (rt_countdown_passes(countdown, size))
			return 0;
	}
	if (size >= countdown->left + countdown->beyond)
		weight = weight_of(countdown, size);
	adapt(pace, asked, weight, now);
	draw(countdown, MAX(ring_load(&pace->mean, RELAXED), asked), asked);
	return weight;
}
