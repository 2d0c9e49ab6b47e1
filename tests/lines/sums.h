/* SPDX-License-Identifier: MIT */
/* Both C++ units inline these, so the linker and dwz have copies to merge. */
#pragma once

#include <initializer_list>

namespace sums
{
template <class Step> inline __attribute__((always_inline)) double fold(int count, Step step)
{
	double sum = 1;

	for (int i = 0; i < count; i++)
		sum = step(sum);
	return sum;
}

struct Account {
	volatile double balance;

	__attribute__((noinline)) void add(int amount) &
	{
		balance = balance + fold(amount, [](double x) { return x * 1.0000003 + 1; });
	}

	__attribute__((noinline)) void add(double amount) &
	{
		for (double part : { amount, amount / 2 })
			balance = fold((int)part, [](double x) { return x * 1.0000004 + 1; });
	}
};
} // namespace sums

double audit(sums::Account &account, int count);
extern "C" double plain(int count);
