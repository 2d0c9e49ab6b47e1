/* SPDX-License-Identifier: MIT */
#pragma once

#include <check.h>
#include <stdint.h>
#include <stdio.h>

TCase *test_case(const char *suite);

/* Defines a test and adds it to the suite that the file names in SUITE. */
#define TEST(name)                                                \
	static const TTest *name##_test(void);                    \
	__attribute__((constructor)) static void name##_add(void) \
	{                                                         \
		tcase_add_test(test_case(SUITE), name##_test());  \
	}                                                         \
	static void name##_body(void);                            \
	START_TEST(name)                                          \
	{                                                         \
		name##_body();                                    \
	}                                                         \
	END_TEST                                                  \
	static const TTest *name##_test(void)                     \
	{                                                         \
		return name;                                      \
	}                                                         \
	static void name##_body(void)

/* Names a test that this build does not have. */
#define SKIPPED(name, why)                                         \
	__attribute__((constructor)) static void name##_tell(void) \
	{                                                          \
		puts("SKIPPED " SUITE "." #name ": " why);         \
		fflush(stdout);                                    \
	}

/* SplitMix64, so that a seed gives the same case everywhere. */
static inline uint64_t next_random(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}
