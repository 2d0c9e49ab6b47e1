// SPDX-License-Identifier: MIT
/* A cold part, a local class, and a large function that the linker can discard. */
#include <stdlib.h>

#include "sums.h"

#define FOUR(code) code, code, code, code
#define SQUARES sums::fold(count, [&](double x) { return account.balance = x * x; })

double unused(sums::Account &account, int count)
{
	return FOUR(FOUR(FOUR(SQUARES))); // unused
}

double audit(sums::Account &account, int count)
{
	auto apart = [&](int part) __attribute__((noinline))
	{
		return sums::fold(part, [&](double x) { return x * 0.5 + account.balance; });
	};

	if (count < 0) {
		account.balance = sums::fold(-count, [](double x) { return x / 3; });
		abort();
	}
	account.add(count / 2);
	return apart(count / 3) + apart(count / 5);
}
