// SPDX-License-Identifier: MIT
/*
 * shares SCENE [wait]: spends known shares of its CPU time where samplers are apt to miss it, or
 * where a signal does harm, and prints its CPU ms. It samples itself if RINGTRACE_OUTPUT is set.
 */
#include <err.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <ringtrace.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/programs/burn.h"

#define PAINT 0x55

static char buffer[1 << 20];

static void expect(bool truth, const char *what)
{
	if (!truth)
		errx(1, "%s", what);
}

FRAME void in_user(long us)
{
	burn(us);
}

/* Reads its clock seldom: on a busy machine that can take it off its CPU before every tick. */
FRAME void in_kernel(long us)
{
	for (long end = thread_cpu_us() + us; thread_cpu_us() < end;)
		for (long i = 0; i <= us / 5000; i++)
			expect(getrandom(buffer, 32768, 0) > 0, "no bytes");
}

static void in_thread(void *(*run)(void *))
{
	pthread_t thread;

	expect(!pthread_create(&thread, NULL, run, NULL), "no thread");
	pthread_join(thread, NULL);
}

static long job_us;

FRAME void *in_job(void *unused)
{
	while (thread_cpu_us() < job_us)
		for (int i = 0; i < 50000; i++)
			__asm__ volatile("");
	return unused;
}

/* Half and half. */
static void jobs(long us)
{
	job_us = us;
	for (long done = 0; done < 600000; done += us)
		in_thread(in_job);
	in_user(600000);
}

static void short_threads(void)
{
	jobs(500);
}

static void longer_threads(void)
{
	jobs(12000);
}

static void kernel(void)
{
	in_kernel(720000);
	in_user(80000);
}

/* Half and half, in turns that are shorter than a tick and out of step with it. */
static void turns(void)
{
	long spent[2] = { 0 };

	while (spent[0] + spent[1] < 2000000) {
		long start = thread_cpu_us();
		int behind = spent[1] < spent[0];

		(behind ? in_kernel : in_user)(100 + lrand48() % 900);
		spent[behind] += thread_cpu_us() - start;
	}
}

FRAME void in_map(void)
{
	union bpf_attr create = { .map_type = BPF_MAP_TYPE_ARRAY };
	union bpf_attr update = { .key = (uintptr_t) & (int){ 0 }, .value = (uintptr_t)buffer };

	create.key_size = sizeof(int);
	create.value_size = sizeof(buffer) / 4;
	create.max_entries = 1;
	update.map_fd = syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create));
	for (long end = thread_cpu_us() + 1000000; thread_cpu_us() < end;)
		for (int i = 0; i < 50; i++)
			expect(!syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)),
			       "no map");
}

static void map(void)
{
	in_map();
	in_user(500000);
}

static void mask_all(int how)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(how, &all, NULL);
}

/* Each is gone before a recorder can read its clock. */
static void deaf_children(void)
{
	mask_all(SIG_BLOCK);
	for (int i = 0; i < 100; i++) {
		if (!fork()) {
			in_kernel(5000);
			_exit(0);
		}
		wait(NULL);
	}
}

static void deaf_for_a_while(void)
{
	mask_all(SIG_BLOCK);
	in_user(400000);
	mask_all(SIG_UNBLOCK);
	in_kernel(100000);
}

static void wait_for_signals(void)
{
	sigset_t all;
	int number;

	sigfillset(&all);
	mask_all(SIG_BLOCK);
	in_user(200000);
	expect(read(signalfd(-1, &all, SFD_NONBLOCK), buffer, sizeof(buffer)) < 0, "signalfd");
	expect(sigtimedwait(&all, NULL, &(struct timespec){ 0 }) < 0, "sigtimedwait");
	in_user(200000);
	raise(SIGRTMAX);
	expect(!sigwait(&all, &number) && number == SIGRTMAX, "sigwait");
	raise(SIGURG);
	expect(sigwaitinfo(&all, NULL) == SIGURG, "sigwaitinfo");
}

static void expect_paint(const char *start, size_t size)
{
	while (size--)
		expect(start[size] == PAINT, "memory below a small stack was overwritten");
}

FRAME void in_coroutine(void)
{
	in_user(100000);
}

/* On a stack that is smaller than any signal frame. */
static void *run_coroutine(void *unused)
{
	size_t below = 32 << 10, size = 768;
	char *memory = memset(malloc(below + size), PAINT, below);
	ucontext_t inner, outer;

	in_user(1); /* binds its calls, which takes stack too */
	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = memory + below, .ss_size = size };
	inner.uc_link = &outer;
	makecontext(&inner, in_coroutine, 0);
	swapcontext(&outer, &inner);
	expect_paint(memory, below);
	free(memory);
	return unused;
}

static void coroutines(void)
{
	run_coroutine(NULL);
	in_thread(run_coroutine);
}

static char *volatile handler_frame;

static void note_frame(int number)
{
	(void)number;
	handler_frame = __builtin_frame_address(0);
}

static void own_stacks(void)
{
	stack_t large = { .ss_sp = buffer, .ss_size = 65536 }, found;
	stack_t small = { .ss_sp = buffer + 65536, .ss_size = 2048 };

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = note_frame, .sa_flags = SA_ONSTACK },
		  NULL);
	expect(!sigaltstack(&large, &found) && found.ss_flags == SS_DISABLE, "a strange stack");
	run_coroutine(NULL);
	raise(SIGUSR1);
	expect(handler_frame > buffer && handler_frame < buffer + large.ss_size,
	       "not on its stack");
	memset(buffer, PAINT, large.ss_size);
	expect(!sigaltstack(&small, &found) && found.ss_sp == large.ss_sp, "a lost stack");
	run_coroutine(NULL);
	expect(!sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, &found) &&
		       found.ss_sp == small.ss_sp,
	       "a lost stack");
	run_coroutine(NULL);
	expect_paint(buffer, large.ss_size);
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int count = 0;

	while (maps && fgets(buffer, sizeof(buffer), maps))
		count++;
	expect(maps && !fclose(maps), "no mappings");
	return count;
}

static void many_threads(void)
{
	int before = count_mappings();

	for (int i = 0; i < 1000; i++)
		in_thread(in_job);
	expect(count_mappings() < before + 200, "signal stacks pile up");
}

static const struct {
	const char *name;
	void (*play)(void);
} scenes[] = {
	{ "short-threads", short_threads },
	{ "longer-threads", longer_threads },
	{ "kernel", kernel },
	{ "turns", turns },
	{ "map", map },
	{ "deaf-children", deaf_children },
	{ "deaf-for-a-while", deaf_for_a_while },
	{ "wait-for-signals", wait_for_signals },
	{ "coroutines", coroutines },
	{ "own-stacks", own_stacks },
	{ "many-threads", many_threads },
};

int main(int argc, char **argv)
{
	size_t i = 0;

	while (argc < 2 || strcmp(argv[1], scenes[i].name) != 0)
		if (++i == sizeof(scenes) / sizeof(*scenes))
			errx(2, "no such scene");
	expect(!getenv("RINGTRACE_OUTPUT") || !ringtrace_init(NULL), "no session");
	if (argc > 2)
		wait_for_input();
	start_cpu_time();
	scenes[i].play();
	print_cpu_time();
	return 0;
}
