// go:build cgo

// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <time.h>

#define KEEP __attribute__((noinline, used))

void goCallback(void);

static volatile unsigned sink;

static KEEP void c_leaf(void)
{
	for (int i = 0; i < 100000; i++)
		sink++;
}

static KEEP void *c_middle(void *result)
{
	goCallback();
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		c_leaf();
	return result;
}

KEEP void c_outer(void)
{
	c_middle(NULL);
	sink++;
}

KEEP void c_thread(void)
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, c_middle, NULL))
		pthread_join(thread, NULL);
}
