// SPDX-License-Identifier: MIT
/* A C program that knows nothing of ringtrace. Its first argument says what it does. */
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OWN_FRAME static __attribute__((noinline, used))
#define MB (1 << 20)

static void *volatile last;
static volatile size_t too_much = SIZE_MAX / 2;

#define ENTRY(name, call)              \
	OWN_FRAME void by_##name(void) \
	{                              \
		last = (call);         \
	}

ENTRY(malloc, malloc(1001))
ENTRY(calloc, calloc(2, 501))
ENTRY(realloc, realloc(last, 1003))
ENTRY(reallocarray, reallocarray(last, 4, 251))
ENTRY(aligned_alloc, aligned_alloc(64, 1024))
ENTRY(memalign, memalign(64, 1006))
ENTRY(valloc, valloc(1007))
ENTRY(pvalloc, pvalloc(1008))

OWN_FRAME void by_posix_memalign(void)
{
	void *block;

	last = posix_memalign(&block, 64, 1009) ? NULL : block;
}

OWN_FRAME void hold(size_t size)
{
	last = malloc(size);
}

/* Each entry point once to free and once to keep; then failures, which must change nothing. */
OWN_FRAME void entries(int with_pvalloc)
{
	void (*all[])(void) = { by_malloc,	 by_calloc,	    by_realloc,
				by_reallocarray, by_aligned_alloc,  by_memalign,
				by_valloc,	 by_posix_memalign, by_pvalloc };

	for (size_t i = 0; i < 2 * (8u + with_pvalloc); i++) {
		last = NULL;
		if (all[i / 2] == by_realloc || all[i / 2] == by_reallocarray)
			hold(500);
		errno = EDOM;
		all[i / 2]();
		assert(last && errno == EDOM);
		if (i % 2)
			free(last);
		assert(errno == EDOM);
	}
	hold(777);
	assert(!realloc(last, too_much));
	assert(!reallocarray(last, too_much, 4) && errno == ENOMEM);
	assert(!malloc(too_much) && !calloc(too_much, 4) && errno == ENOMEM);
	assert(!dlerror());
}

OWN_FRAME void churn(size_t size, size_t total)
{
	for (size_t i = 0; i < total / size; i++)
		free(last = malloc(size));
}

#define CHURN(name, size)                 \
	OWN_FRAME void name(size_t total) \
	{                                 \
		churn(size, total);       \
		last = NULL;              \
	}

CHURN(small, 64)
CHURN(large, 32768)

static void free_at_exit(void *block)
{
	free(block);
	hold(2002);
}

static pthread_key_t key;

static void *in_thread(void *block)
{
	free(block);
	pthread_setspecific(key, malloc(2001));
	return NULL;
}

OWN_FRAME void family(char *self)
{
	pthread_t thread;

	pthread_key_create(&key, free_at_exit);
	pthread_create(&thread, NULL, in_thread, malloc(2000));
	pthread_join(thread, NULL);
	hold(3000);
	if (!fork()) {
		free(last);
		hold(3001);
		_exit(0);
	}
	if (!fork()) {
		hold(3002);
		execl(self, self, "hold", "3003", NULL);
	}
	for (int status; wait(&status) > 0;)
		assert(!status);
}

/* Holds a block until it reads a line. */
OWN_FRAME void wait_between(void)
{
	void *first;

	hold(MB);
	first = last;
	hold(2 * MB);
	getchar();
	free(first);
	hold(4 * MB);
}

int main(int argc, char **argv)
{
	size_t number = argc > 2 ? strtoul(argv[2], NULL, 10) : 1;

	if (!strcmp(argv[1], "entries")) {
		entries((int)number);
	} else if (!strcmp(argv[1], "churn")) {
		small(number * MB);
		large(3 * number * MB);
	} else if (!strcmp(argv[1], "hold")) {
		hold(number);
	} else if (!strcmp(argv[1], "hoard")) {
		while (number--)
			hold(24);
	} else if (!strcmp(argv[1], "burst")) {
		large(number * MB);
		for (int i = 0; i < 320; i++)
			hold(MB / 16);
	} else if (!strcmp(argv[1], "family")) {
		family(argv[0]);
	} else if (!strcmp(argv[1], "wait")) {
		wait_between();
	} else {
		void *library = dlopen(argv[1], RTLD_NOW | (argc > 3 ? RTLD_DEEPBIND : 0));

		((void (*)(void))dlsym(library, argv[2]))();
		assert(!dlerror());
	}
	return 0;
}
