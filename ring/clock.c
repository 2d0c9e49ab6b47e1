// SPDX-License-Identifier: MIT
#include "ring/clock.h"

#include <string.h>

bool ring_counter_trusted(void)
{
	char name[64];

	ring_read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", name,
		       sizeof(name));
	return !strcmp(name, RING_COUNTER_NAME);
}

static uint64_t ordered_counter(void)
{
	ring_counter_fence();
	return ring_counter();
}

/* The narrowest of a few tries, as one may be interrupted or run from cold caches. */
static struct ring_instant read_both(void)
{
	struct ring_instant best = { 0 };
	uint64_t narrowest = UINT64_MAX;

	for (int try = 0; try < 3; try++) {
		uint64_t before = ordered_counter(), ns = ring_now();
		uint64_t width = ordered_counter() - before;

		if (width <= narrowest) {
			narrowest = width;
			best = (struct ring_instant){ before + width / 2, ns };
		}
	}
	return best;
}

void ring_span_advance(struct ring_span *span)
{
	struct ring_instant from = span->to, to = read_both();

	*span = (struct ring_span){ from, to, 0 };
	/* A suspend can reset the counter. */
	if (to.counter > from.counter)
		span->ns_per_tick =
			((__uint128_t)(to.ns - from.ns) << 32) / (to.counter - from.counter);
}
