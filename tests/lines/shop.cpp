// SPDX-License-Identifier: MIT
/* shop MS spends that CPU time, 3 parts in one inlined function and 1 in another. */
#include <stdlib.h>
#include <time.h>

#include "sums.h"

#define INLINE inline __attribute__((always_inline))

static volatile double result;
static volatile int rounds = 100000;

namespace
{
struct Till {
	static INLINE double three(int count)
	{
		return sums::fold(3 * count, [](double x) { return x * 1.0000001 + 1; }); // three
	}
};

INLINE double one(int count)
{
	return sums::fold(count, [](double x) { return x * 1.0000002 + 1; }); // one
}
} // namespace

int main(int argc, char **argv)
{
	sums::Account account = {};

	while (clock() < strtol(argv[1], nullptr, 10) * 1000) {
		if (argc > 2) {
			account.add(rounds);
			account.add((double)rounds);
			result = audit(account, rounds) + plain(rounds);
			continue;
		}
		result = Till::three(rounds); // calls three
		result = one(rounds);	      // calls one
	}
	return 0;
}
