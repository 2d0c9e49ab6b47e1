// SPDX-License-Identifier: MIT
/* unprivileged SCENE: plays one of the scenes at the end, and prints the CPU ms that it took. */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <ringtrace.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include "tests/programs/burn.h"

#ifdef __clang__
#define KEPT FRAME
#else
#define KEPT static __attribute__((noipa, optimize("no-optimize-sibling-calls,omit-frame-pointer")))
#endif

/*
 * Reads its clock seldom: that is time in the kernel, and on a busy machine it lets the scheduler
 * take the thread off its CPU before every tick.
 */
static inline __attribute__((always_inline)) void spin(long us)
{
	long start = thread_cpu_us(), done = 0;

	for (long spent = 0; spent < us; spent = thread_cpu_us() - start) {
		long turns = 200000 + (us - spent) / 3 * done / (spent + 1);

		for (long i = 0; i < turns; i++)
			__asm__ volatile("");
		done += turns;
	}
}

#define BURNER(name)            \
	KEPT void name(long us) \
	{                       \
		spin(us);       \
	}

BURNER(heavy)
BURNER(light)
BURNER(in_child)
BURNER(after_exec)

static char *self;
static volatile sig_atomic_t signals;

static void expect(bool truth, const char *what)
{
	if (!truth)
		errx(1, "%s", what);
}

KEPT int compare(const void *a, const void *b)
{
	heavy(150000);
	light(50000);
	return *(const char *)a - *(const char *)b;
}

/* Through libc. Not qsort(), whose sanitizer compares twice. */
KEPT void *search(void *unused)
{
	return lfind("a", "b", &(size_t){ 1 }, 1, compare) ?: unused;
}

KEPT int search_c11(void *unused)
{
	return search(unused) != NULL;
}

KEPT void threads(void)
{
	pthread_t posix;
	thrd_t c11;

	expect(!pthread_create(&posix, NULL, search, NULL), "no thread");
	expect(thrd_create(&c11, search_c11, NULL) == thrd_success, "no thread");
	search(NULL);
	pthread_join(posix, NULL);
	thrd_join(c11, NULL);
}

static void mask(int how)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGURG);
	pthread_sigmask(how, &set, NULL);
}

/*
 * The child execs with a timer's signal pending. The fork comes once a sampler has settled, as a
 * sanitizer's allocator stays locked in the child of a busy process.
 */
KEPT void family(void)
{
	pid_t child;
	int status;

	heavy(100000);
	usleep(200000);
	child = fork();
	if (!child) {
		in_child(300000);
		mask(SIG_BLOCK);
		light(12000);
#ifndef PLAIN
		ringtrace_shutdown();
#endif
		execl(self, self, "successor", NULL);
		_exit(1);
	}
	expect(waitpid(child, &status, 0) == child && !status, "the child failed");
}

KEPT void successor(void)
{
	mask(SIG_UNBLOCK);
	after_exec(100000);
	_exit(0);
}

KEPT void fleeting(void)
{
	light(10000);
	_exit(0);
}

#ifndef STATIC
KEPT void late_library(void)
{
	static const char data[1 << 20];
	void *library = dlopen("libz.so.1", RTLD_NOW);
	long (*crc32_z)(long, const void *, size_t) = library ? dlsym(library, "crc32_z") : NULL;

	if (!crc32_z)
		errx(1, "no zlib");
	for (long end = thread_cpu_us() + 30000; thread_cpu_us() < end;)
		crc32_z(0, data, sizeof(data));
}
#endif

static void *block(void *unused)
{
	pthread_setname_np(pthread_self(), "deaf");
	mask(SIG_BLOCK);
	heavy(400000);
	return unused;
}

static void blocked(void)
{
	pthread_t thread;

	expect(!pthread_create(&thread, NULL, block, NULL), "no thread");
	light(100000);
	pthread_join(thread, NULL);
}

static void pool(void)
{
	pthread_t thread;

	mask(SIG_BLOCK);
	expect(!pthread_create(&thread, NULL, search, NULL), "no thread");
	pthread_join(thread, NULL);
}

static void count_signal(int number)
{
	(void)number;
	signals++;
}

/* Ahead of any library's constructor. */
static void handle_first(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "own-handler"))
		signal(SIGURG, count_signal);
	if (argc > 1 && !strcmp(argv[1], "slow-start"))
		light(20000);
}

static void nothing(void)
{
}

static __attribute__((used, section(".preinit_array"))) void (*first)(int, char **) = handle_first;

static void own_handler(void)
{
	heavy(300000);
	expect(!signals && signal(SIGURG, SIG_DFL) == count_signal, "our handler was disturbed");
}

static void late_handler(void)
{
	light(50000);
	signal(SIGURG, count_signal);
	heavy(200000);
	expect(signals <= 1, "our handler was flooded");
}

/* poll() is never restarted. */
static void manners(void)
{
	for (int i = 0; i < 100; i++) {
		*(volatile int *)&errno = EDOM;
		light(2000);
		expect(*(volatile int *)&errno == EDOM, "errno changed");
		expect(!poll(NULL, 0, 1), "poll() was interrupted");
	}
}

static void waiting(void)
{
	wait_for_input();
	heavy(300000);
}

#ifndef PLAIN
RINGTRACE_PROVIDER(scene, "Test-Scene");
RINGTRACE_EVENT(scene, begin, 1, RINGTRACE_INFO, 0x1);

static bool has_timers(void)
{
	int fd = open("/proc/self/timers", O_RDONLY);
	bool some = read(fd, (char[1]){ 0 }, 1) > 0;

	close(fd);
	return some;
}

static void sessions(void)
{
	for (int i = 0; i < 2; i++) {
		struct ringtrace_options options = { sizeof(options),
						     i ? "2.nettrace" : "1.nettrace",
						     .sample_hz = 999 };
		struct ringtrace_session *session;

		light(50000);
		expect(!ringtrace_session_start(&options, &session) && has_timers(), "no timers");
		heavy(200000);
		expect(!ringtrace_session_stop(session, NULL), "the session failed");
		expect(!has_timers() && signal(SIGURG, SIG_DFL) == SIG_DFL, "something is left");
	}
}

static void print_message(void *context, int level, const char *message)
{
	(void)context;
	if (level <= RINGTRACE_WARNING)
		fprintf(stderr, "%s\n", message);
}
#endif

static const struct {
	const char *name;
	void (*play)(void);
} scenes[] = {
	{ "threads", threads },
	{ "family", family },
	{ "successor", successor },
	{ "fleeting", fleeting },
	{ "slow-start", nothing },
	{ "blocked", blocked },
	{ "pool", pool },
	{ "own-handler", own_handler },
	{ "late-handler", late_handler },
	{ "manners", manners },
	{ "waiting", waiting },
#ifndef STATIC
	{ "late-library", late_library },
#endif
#ifndef PLAIN
	{ "sessions", sessions },
#endif
};

int main(int argc, char **argv)
{
	size_t i = 0;

	while (argc < 2 || strcmp(argv[1], scenes[i].name) != 0)
		if (++i == sizeof(scenes) / sizeof(*scenes))
			errx(2, "no such scene");
	self = argv[0];
#ifndef PLAIN
	ringtrace_set_log(print_message, NULL);
	expect(!ringtrace_init(NULL), "no session");
	ringtrace_emit(scene, begin);
#endif
	start_cpu_time();
	scenes[i].play();
	print_cpu_time();
	return 0;
}
