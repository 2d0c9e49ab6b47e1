// SPDX-License-Identifier: MIT
// Spends three quarters of its time in the first of two functions, in the way that argv[1] names.
#include <algorithm>
#include <ctime>
#include <numeric>
#include <vector>

constexpr int PART = 4000;
static std::vector<double> amounts;
static volatile double sink;

template <class Amounts> static double interest(const Amounts &all)
{
	return std::accumulate(all.begin(), all.end(), 1.0,
			       [](double sum, double one) { return sum * 1.01e-1 + one; }); // most
}

template <class Amounts> static double fees(const Amounts &all)
{
	return std::accumulate(all.begin(), all.begin() + PART, 1.0,
			       [](double sum, double one) { return sum * 1.02e-1 + one; });
}

__attribute__((noinline)) void post(int times)
{
	while (times--)
		sink = sink * 1.01e-1 + 1;
}

__attribute__((noinline)) void post(long times)
{
	while (times--)
		sink = sink * 1.02e-1 + 1;
}

static void shuffle()
{
	static unsigned seed;

	for (int i = 0; i < PART; i++)
		amounts[i] = seed = seed * 1664525 + 1013904223;
}

static void rank_accounts()
{
	shuffle();
	std::sort(amounts.begin(), amounts.begin() + PART);
}

static void rank_branches()
{
	sink = 0;
	shuffle();
	std::sort(amounts.begin(), amounts.begin() + PART);
}

int main(int, char **argv)
{
	amounts.assign(size_t{ 3 } * PART, 1e-9);
	while (clock() < CLOCKS_PER_SEC * 8 / 10)
		for (int round = 0; round < 7; round++)
			if (*argv[1] == 'i') {
				sink = interest(amounts);
				sink = fees(amounts);
			} else if (*argv[1] == 'o') {
				post(3 * PART);
				post(long{ PART });
			} else {
				for (int i = 0; i < 3; i++)
					rank_accounts();
				rank_branches();
			}
}
