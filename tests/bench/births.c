// SPDX-License-Identifier: MIT
/* births COUNT: starts and joins that many threads in turn, and prints the ns for one in each 100.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "user/base/system.h"

#define BATCH 100

static void *nothing(void *argument)
{
	return argument;
}

int main(int argc, char **argv)
{
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left -= BATCH) {
		uint64_t began = rt_now();
		pthread_t thread;

		for (int i = 0; i < BATCH; i++)
			if (pthread_create(&thread, NULL, nothing, NULL) ||
			    pthread_join(thread, NULL))
				return 1;
		printf("%lu\n", (rt_now() - began) / BATCH);
	}
	return 0;
}
