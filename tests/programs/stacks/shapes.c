// SPDX-License-Identifier: MIT
/*
 * shapes NAME MS [DEPTH]: spends that much CPU time on a stack that is hard to unwind. If BACKTRACE
 * is set, spin() first prints the return addresses that libgcc's unwinder finds above it.
 */
#include <dlfcn.h>
#include <err.h>
#include <execinfo.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/burn.h"

#ifdef __clang__
#define KEPT FRAME
#else
#define KEPT static __attribute__((noipa, optimize("no-optimize-sibling-calls,omit-frame-pointer")))
#endif

typedef void caller_fn(void (*function)(long), long us);

static long total_us, depth;

KEPT void spin(long us)
{
	static void *frames[8192];

	if (getenv("BACKTRACE"))
		for (int i = 1, count = backtrace(frames, 8192); i < count; i++)
			printf("%lu\n", (unsigned long)frames[i]);
	burn(us);
}

static bool has_time(void)
{
	return thread_cpu_us() < total_us;
}

KEPT int compare(const void *a, const void *b)
{
	static int calls;

	if (!calls++)
		spin(total_us);
	return *(const int *)a - *(const int *)b;
}

KEPT void in_qsort(void)
{
	int numbers[100] = { 0 };

	qsort(numbers, 100, sizeof(int), compare);
}

KEPT void in_depth(void) // NOLINT(misc-no-recursion)
{
	if (--depth > 0)
		in_depth();
	else
		spin(total_us);
}

/* 33 of these are more than a copy holds. */
KEPT void in_width(void) // NOLINT(misc-no-recursion)
{
	volatile char frame[1000];

	frame[0] = 0;
	if (--depth > 0)
		in_width();
	else
		spin(total_us);
	(void)frame[0];
}

KEPT void *thread_main(void *unused)
{
	in_qsort();
	return unused;
}

KEPT void in_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, thread_main, NULL))
		abort();
	pthread_join(thread, NULL);
}

KEPT __attribute__((noreturn)) void never_returns(void)
{
	spin(total_us);
	exit(0);
}

KEPT void in_noreturn(void)
{
	never_returns();
}

KEPT void handler(int number)
{
	(void)number;
	spin(total_us);
}

static void take_signal(int flags)
{
	static char other[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = other, .ss_size = sizeof(other) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	raise(SIGUSR1);
}

KEPT void in_signal(void)
{
	take_signal(0);
}

KEPT void in_altstack(void)
{
	take_signal(SA_ONSTACK);
}

KEPT void in_plt(void)
{
	while (has_time())
		for (long i = 0; i < 100000; i++)
			__asm__ volatile("" ::"r"(labs(i)));
}

KEPT void in_vdso(void)
{
	while (has_time())
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &(struct timespec){ 0 });
}

KEPT void in_kernel(void)
{
	static char bytes[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	while (has_time() && read(fd, bytes, sizeof(bytes)) > 0)
		;
}

KEPT void in_vfork(void)
{
	while (has_time()) {
		if (!vfork()) // NOLINT(clang-analyzer-security.insecureAPI.vfork)
			_exit(0);
		wait(NULL);
	}
}

/* The kernel's polling thread belongs to this process, but runs none of its code. */
KEPT void in_uring(void)
{
	struct io_uring_params params = { .flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 10000 };
	long ring = syscall(SYS_io_uring_setup, 1, &params);

	if (ring < 0)
		err(1, "io_uring_setup");
	while (process_cpu_ms() < total_us / 1000) {
		syscall(SYS_io_uring_enter, ring, 0, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0);
		usleep(10000);
	}
}

/* A caller_fn that keeps a frame pointer, and has no CFI. */
KEPT void in_jit(void)
{
#ifdef __aarch64__
	static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xaa0003e2, 0xaa0103e0,
					 0xd63f0040, 0xa8c17bfd, 0xd65f03c0 };
#else
	static const char code[] = "\x55\x48\x89\xe5\x48\x87\xf7\xff\xd6\x5d\xc3";
#endif
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((caller_fn *)page)(spin, total_us);
}

KEPT void spin_a(long us)
{
	spin(us);
}

KEPT void spin_b(long us)
{
	spin(us);
}

/* Two libraries take turns, and each prints where it lies. */
KEPT void in_libraries(void)
{
	for (int turn = 0; has_time(); turn ^= 1) {
		void *library = dlopen(turn ? "through_b.so" : "through_a.so", RTLD_NOW);
		caller_fn *through =
			library ? dlsym(library, turn ? "through_b" : "through_a") : NULL;

		if (!through)
			errx(1, "%s", dlerror());
		printf("%p\n", through);
		through(turn ? spin_b : spin_a, 5000);
		dlclose(library);
	}
}

int main(int argc, char **argv)
{
	// clang-format off
#define SHAPE(name) { #name, in_##name }
	// clang-format on
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = { SHAPE(qsort),	SHAPE(depth),	 SHAPE(width),	  SHAPE(thread),
		       SHAPE(noreturn), SHAPE(signal),	 SHAPE(altstack), SHAPE(plt),
		       SHAPE(vdso),	SHAPE(kernel),	 SHAPE(vfork),	  SHAPE(uring),
		       SHAPE(jit),	SHAPE(libraries) };

	if (argc < 3)
		return 2;
	total_us = 1000 * strtol(argv[2], NULL, 10);
	depth = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++)
		if (!strcmp(argv[1], shapes[i].name))
			shapes[i].run();
	return 0;
}
