// SPDX-License-Identifier: MIT
/* A unit whose code is all in one section, so that its ranges count from its start. */
static volatile double seen;

static inline double step(double x, int i)
{
	if (i % 7 == 3)
		seen = x / i;
	return x * 1.0000005 + 1;
}

static inline double steps(int count)
{
	double sum = 1;

	for (int i = 0; i < count; i++)
		sum = step(sum, i);
	return sum;
}

double plain(int count)
{
	return count % 3 ? steps(count) + steps(count / 2) : step(seen, count);
}
