// SPDX-License-Identifier: MIT
/*
 * allocate pairs COUNT: mallocs and frees one small block.
 * allocate churn COUNT: holds 100,000 blocks, and replaces one at random each time.
 * Prints the nanoseconds that one took, and the bytes that all asked for.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define HELD 100000
#define PAIR_SIZE 32

static uint64_t bytes;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static __attribute__((noinline)) void pairs(size_t count)
{
	for (size_t i = 0; i < count; i++) {
		void *volatile block = malloc(PAIR_SIZE);

		free(block);
	}
	bytes = count * PAIR_SIZE;
}

/* Blocks of 16 to 527 bytes, each filled, and freed in no order. */
static __attribute__((noinline)) void churn(size_t count)
{
	static char *held[HELD];
	uint64_t random = 1;

	for (size_t i = 0; i < count; i++) {
		char **place;
		size_t size;

		random = random * 6364136223846793005 + 1442695040888963407;
		place = &held[(random >> 33) % HELD];
		size = 16 + (random >> 20) % 512;
		free(*place);
		*place = malloc(size);
		if (*place)
			memset(*place, (int)i, size);
		bytes += size;
	}
}

int main(int argc, char **argv)
{
	size_t count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	double start = now();

	if (!count)
		return 2;
	(strcmp(argv[1], "pairs") == 0 ? pairs : churn)(count);
	printf("%f %lu\n", (now() - start) / (double)count, bytes);
	return 0;
}
