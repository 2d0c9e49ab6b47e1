// SPDX-License-Identifier: MIT
// Runs every part in turn, for three seconds of CPU time.
#include <cstdio>
#include <ctime>

#include "tests/bench/optimized/parts.h"

int main()
{
	double sum = 0;

	for (unsigned seed = 0; clock() < 3 * CLOCKS_PER_SEC; seed++)
		for (auto work : Part::all())
			sum += work(seed);
	printf("%f\n", sum);
}
