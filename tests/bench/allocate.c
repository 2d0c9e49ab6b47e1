// SPDX-License-Identifier: MIT
/*
 * allocate pairs: mallocs and frees one small block.
 * allocate churn: holds 100,000 blocks, and replaces one at random each time.
 * For each count on standard input it does so many, and prints the nanoseconds that one took, and
 * the bytes that all so far asked for.
 */
#include <sched.h>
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
	bytes += count * PAIR_SIZE;
}

/* Blocks of 16 to 527 bytes, each filled, and freed in no order. */
static __attribute__((noinline)) void churn(size_t count)
{
	static char *held[HELD];
	static uint64_t random = 1;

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

/* CPUs differ in speed, so processes that are compared share one. */
static void take_last_cpu(void)
{
	cpu_set_t cpus;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++)
		CPU_CLR(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

int main(int argc, char **argv)
{
	char line[32];

	if (argc != 2)
		return 2;
	take_last_cpu();
	while (fgets(line, sizeof(line), stdin)) {
		size_t count = strtoul(line, NULL, 10);
		double start = now();

		(strcmp(argv[1], "pairs") == 0 ? pairs : churn)(count);
		printf("%f %lu\n", (now() - start) / (double)count, bytes);
		fflush(stdout);
	}
	return 0;
}
