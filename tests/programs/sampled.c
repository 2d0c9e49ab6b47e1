// SPDX-License-Identifier: MIT
/* Work that is hard on a sampler, by the name in argv[1]. Prints its CPU time in milliseconds. */
#include <fcntl.h>
#include <pthread.h>
#include <ringtrace.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/burn.h"
#include "tests/programs/scenes.h"

#define PATH_BITS 17

typedef void step_fn(uint32_t path, int left, long rounds);
static step_fn zero, one;

/* Each bit of @path is one frame, and the innermost frame tells their parity. */
#define STEP(name)                                                                     \
	FRAME void name(uint32_t path, int left, long rounds)                          \
	{                                                                              \
		if (left)                                                              \
			(path >> (left - 1) & 1 ? one : zero)(path, left - 1, rounds); \
		else                                                                   \
			(__builtin_parity(path) ? odd : even)(rounds);                 \
	}

#define LEAF(name)                                         \
	FRAME void name(long rounds)                       \
	{                                                  \
		char *volatile frame = alloca(rounds & 1); \
		for (long i = 0; i < rounds; i++)          \
			(void)frame;                       \
	}

LEAF(odd)
LEAF(even)
STEP(zero) // NOLINT(misc-no-recursion)
STEP(one)  // NOLINT(misc-no-recursion)

/* 131,072 call paths, of which the one of all zeros does a third of the work. */
static void paths(void)
{
	for (uint32_t path = 0; path < 1 << PATH_BITS; path++) {
		zero(path, PATH_BITS, 8000);
		zero(0, PATH_BITS, 4000);
	}
}

FRAME void *brief(void *unused)
{
	burn(400);
	return unused;
}

static void brief_threads(void)
{
	for (int i = 0; i < 2500; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, brief, NULL))
			abort();
		pthread_join(thread, NULL);
	}
}

static void brief_processes(void)
{
	for (int i = 0; i < 1500; i++) {
		if (!fork()) {
			brief(NULL);
			_exit(0);
		}
		wait(NULL);
	}
}

FRAME void in_child(void)
{
	burn(200000);
}

FRAME void in_parent(void)
{
	burn(200000);
}

static void forked(void)
{
	if (!fork()) {
		in_child();
		exit(0);
	}
	in_parent();
	wait(NULL);
}

FRAME void in_kernel(void)
{
	static char bytes[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	while (thread_cpu_us() < 200000 && read(fd, bytes, sizeof(bytes)) > 0)
		;
}

FRAME void in_vdso(void)
{
	while (thread_cpu_us() < 200000)
		for (int i = 0; i < 100000; i++)
			time(NULL);
}

FRAME void *descend(void *depth) // NOLINT(misc-no-recursion)
{
	if (--*(int *)depth)
		return descend(depth);
	burn(1500000);
	return NULL;
}

/* Large samples on every CPU: more than the sampler's ring holds. */
static void deep(void)
{
	for (long i = sysconf(_SC_NPROCESSORS_ONLN); i > 0; i--) {
		if (!fork()) {
			descend(&(int){ 120 });
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		;
}

static pthread_barrier_t go;

FRAME void *idler(void *unused)
{
	pthread_barrier_wait(&go);
	return brief(unused);
}

/* More threads than get side-band events under a low ulimit -n. */
static void crowd(void)
{
	static pthread_t threads[2000];
	const int count = sizeof(threads) / sizeof(*threads);

	pthread_barrier_init(&go, NULL, count + 1);
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, idler, NULL))
			abort();
	wait_for_input();
	start_cpu_time();
	pthread_barrier_wait(&go);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { { "paths", paths },
					       { "threads", brief_threads },
					       { "processes", brief_processes },
					       { "fork", forked },
					       { "kernel", in_kernel },
					       { "vdso", in_vdso },
					       { "crowd", crowd },
					       { "deep", deep },
					       { 0 } };

	if (argc < 2 || ringtrace_init(NULL))
		return 1;
	start_cpu_time();
	play(scenes, argv[1]);
	print_cpu_time();
	return 0;
}
