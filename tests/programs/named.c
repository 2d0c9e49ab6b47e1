// SPDX-License-Identifier: MIT
/*
 * Does what is hard to put a name to. It needs nothing but libc, so tests also link it statically.
 *
 *	spin MS [DEPTH]	spends that much CPU time in a function whose name is the macro SPIN
 *	nap		spins in nap(), and sleeps about every tenth of a millisecond
 *	adjacent	spins in the first bytes of two functions that touch
 *	jit		prints its pid and the address of SLOTS functions in a memfd that is mapped
 *			twice; for each digit on its input, runs that one and prints a line
 *	life LIBRARY	for each line on its input, takes the next step, and prints a line
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/programs/burn.h"

#ifndef SPIN
#define SPIN spin
#endif
#define SLOTS 4
#define SLOT_SIZE 64
#define TURNS 1000000
#define RUN_US 50000

#ifdef __x86_64__
#define LOOP(name, counter) #name ": dec %" counter "\njnz " #name "\n"
#define FIRST "rdi"
#define SECOND "rsi"
#else
#define LOOP(name, counter) #name ": subs " counter ", " counter ", 1\nb.ne " #name "\n"
#define FIRST "x0"
#define SECOND "x1"
#endif
// clang-format off
#define FUNCTION(name, code) \
	".type " #name ", %function\n.cfi_startproc\n" code ".cfi_endproc\n.size " #name ", . - " #name "\n"

/* The first runs into the second. */
__asm__(".pushsection .text\n.balign 32\n"
	FUNCTION(adjacent_first, LOOP(adjacent_first, FIRST))
	FUNCTION(adjacent_second, LOOP(adjacent_second, SECOND) "ret\n")
	".fill 64\n.popsection");
// clang-format on

typedef void loop_fn(long first, long second);
__attribute__((visibility("hidden"))) loop_fn adjacent_first, adjacent_second;

FRAME void SPIN(long ms)
{
	burn(ms * 1000);
}

FRAME void descend(long ms, long depth)
{
	if (depth)
		descend(ms, depth - 1);
	else
		SPIN(ms);
}

FRAME void nap(void)
{
	for (int i = 0; i < 3000; i++) {
		burn(100);
		usleep(1);
	}
}

FRAME void run(loop_fn *loop, long us)
{
	for (long end = thread_cpu_us() + us; thread_cpu_us() < end;)
		loop(TURNS, TURNS);
}

static int jit(void)
{
	int fd = memfd_create("jit", 0), digit;
	char *data, *code;

	if (ftruncate(fd, getpagesize()))
		return 1;
	data = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	code = mmap(NULL, getpagesize(), PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
	close(fd);
	for (int i = 0; i < SLOTS; i++)
		memcpy(data + i * SLOT_SIZE, (const void *)adjacent_second, SLOT_SIZE);
	__builtin___clear_cache(code, code + SLOTS * SLOT_SIZE);
	printf("%d %p\n", getpid(), code);
	while ((digit = getchar()) != EOF) {
		run((loop_fn *)(code + (digit - '0') * SLOT_SIZE), RUN_US);
		puts("done");
	}
	return 0;
}

static void await_turn(void)
{
	puts("ready");
	if (getchar() == EOF)
		exit(0);
}

static void *live(void *unused)
{
	pthread_setname_np(pthread_self(), "wörker");
	await_turn();
	return unused;
}

static int life(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	pthread_t thread;

	if (!library || pthread_create(&thread, NULL, live, NULL) || pthread_join(thread, NULL))
		return 1;
	dlclose(library);
	await_turn();
	return execlp("true", "true", "the end", NULL);
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	if (argc == 3 && !strcmp(argv[1], "life"))
		return life(argv[2]);
	if (argc == 2 && !strcmp(argv[1], "jit"))
		return jit();
	if (argc >= 3 && !strcmp(argv[1], "spin"))
		descend(strtol(argv[2], NULL, 10), strtol(argv[3] ?: "0", NULL, 10));
	else if (argc == 2 && !strcmp(argv[1], "adjacent"))
		run(adjacent_first, 4 * RUN_US);
	else if (argc == 2 && !strcmp(argv[1], "nap"))
		nap();
	else
		return 2;
	return 0;
}
