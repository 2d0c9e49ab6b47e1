// SPDX-License-Identifier: MIT
/*
 * wanderer: takes orders from its input, and answers each with an empty line.
 *   move CPU     stays there
 *   visit CPU    goes there, and comes back at once
 *   breed CPU    may run there too, but only while it starts a thread
 *   join A B     enters the cgroup.procs A, and at once B
 *   spin MS
 */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/burn.h"

FRAME void spin_here(long ms)
{
	burn(ms * 1000);
}

static void *nothing(void *argument)
{
	return argument;
}

static void allow(int cpu, int other)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	CPU_SET(other, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		exit(1);
}

static void join(const char *path)
{
	FILE *file = fopen(path, "w");

	if (!file || fputs("0", file) < 0 || fclose(file))
		exit(1);
}

static void obey(const char *order, const char *first, const char *second)
{
	int number = (int)strtol(first, NULL, 10), home = sched_getcpu();
	pthread_t thread;

	if (!strcmp(order, "spin")) {
		spin_here(number);
	} else if (!strcmp(order, "join")) {
		join(first);
		join(second);
	} else if (!strcmp(order, "breed")) {
		allow(home, number);
		if (pthread_create(&thread, NULL, nothing, NULL))
			exit(1);
		allow(home, home);
		pthread_join(thread, NULL);
	} else {
		allow(number, number);
		if (!strcmp(order, "visit"))
			allow(home, home);
	}
}

int main(void)
{
	char line[1024], order[16], first[500], second[500];

	while (fgets(line, sizeof(line), stdin) &&
	       sscanf(line, "%15s %499s %499s", order, first, second) >= 2) {
		obey(order, first, second);
		puts("");
		fflush(stdout);
	}
	return 0;
}
