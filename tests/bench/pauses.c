// SPDX-License-Identifier: MIT
/*
 * pauses MS: spins on the CPU's counter, 20 frames deep, and prints the start and length in ns
 * of each pause. The first 0.2 s, in which a profiler settles, is left out.
 */
#include <stdio.h>
#include <stdlib.h>

#include "ring/clock.h"
#include "tests/bench/nest.h"

#define SETTLING_NS (200 * RT_MS)
#define SHORTEST_NS 1000
#define MAX_PAUSES (1 << 20)

static struct pause {
	uint64_t start, length;
} pauses[MAX_PAUSES];
static size_t count;

static __attribute__((noinline)) void nest_0(uint64_t ticks, uint64_t shortest)
{
	uint64_t last = ring_counter(), until = last + ticks;

	for (uint64_t now; last < until && count < MAX_PAUSES; last = now) {
		now = ring_counter();
		if (now - last > shortest)
			pauses[count++] = (struct pause){ last, now - last };
	}
}

NEST_15

int main(int argc, char **argv)
{
	uint64_t ns = rt_now(), ticks = ring_counter();
	double per_ns;

	while (rt_now() < ns + SETTLING_NS)
		nest_15(10000, UINT64_MAX);
	per_ns = (double)(ring_counter() - ticks) / (double)(rt_now() - ns);
	nest_15(strtod(argc > 1 ? argv[1] : "0", NULL) * RT_MS * per_ns, SHORTEST_NS * per_ns);
	for (size_t i = 0; i < count; i++)
		printf("%.0f %.0f\n", (double)(pauses[i].start - ticks) / per_ns,
		       (double)pauses[i].length / per_ns);
	return 0;
}
