// SPDX-License-Identifier: MIT
#include "ring/clock.h"

#include <string.h>

bool ring_counter_trusted(void)
{
	char name[64];

	rt_read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", name,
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
		uint64_t before = ordered_counter(), ns = rt_now();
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
	/* A suspend can reset the counter. */
	uint64_t ticks = to.counter > from.counter ? to.counter - from.counter : 0;
	uint64_t ns = to.ns - from.ns;

	span->from = from;
	span->to = span->now = to;
	span->lines[0] =
		(struct ring_line){ from.counter, ticks, from.ns,
				    ticks ? ((__uint128_t)ns << RING_SLOPE_BITS) / ticks : 0 };
	span->lines[1] =
		(struct ring_line){ from.ns | RING_STAMP_NS, ns, from.ns, 1ull << RING_SLOPE_BITS };
}

bool ring_span_shorten(struct ring_span *span, uint64_t ns)
{
	struct ring_line *counter = &span->lines[0];
	uint64_t whole = span->to.ns - span->from.ns, part = ns - span->from.ns + 2;

	if (part >= whole)
		return false;
	counter->width = (__uint128_t)counter->width * part / whole;
	span->lines[1].width = part;
	span->to =
		(struct ring_instant){ span->from.counter + counter->width, span->from.ns + part };
	return true;
}
