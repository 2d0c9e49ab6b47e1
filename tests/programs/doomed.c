// SPDX-License-Identifier: MIT
/*
 * Takes orders, from its arguments and then from standard input, and answers each with a number.
 * The log goes to standard error. Each thread counts its finished emits in the file "emitted".
 */
#include <fcntl.h>
#include <pthread.h>
#include <ringtrace.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/burn.h"

#define MAX_THREADS 8
#define STEPS_PER_THREAD 15000

RINGTRACE_PROVIDER(doomed, "Doomed");
RINGTRACE_EVENT(doomed, step, 1, RINGTRACE_INFO, 1, (u32, thread), (u64, n));
RINGTRACE_EVENT(doomed, mark, 2, RINGTRACE_INFO, 1, (u64, now), (str, text));
RINGTRACE_EVENT(doomed, here, 3, RINGTRACE_INFO | RINGTRACE_STACK, 2, (u32, unused));

static volatile uint64_t *emitted;
static volatile sig_atomic_t result_in_handler;

static void print_log(void *context, int level, const char *message)
{
	(void)context;
	(void)level;
	fprintf(stderr, "%s\n", message);
}

static long steps(uint32_t thread, long count)
{
	for (; count; count--) {
		ringtrace_emit(doomed, step, thread, emitted[thread] + 1);
		emitted[thread]++;
	}
	return (long)emitted[thread];
}

static void *flow(void *thread)
{
	while (steps((uintptr_t)thread, 50) < STEPS_PER_THREAD)
		usleep(200);
	return NULL;
}

static long start_threads(long count)
{
	pthread_t thread;

	for (long i = 1; i <= count; i++)
		if (pthread_create(&thread, NULL, flow, (void *)i))
			abort();
	return count;
}

static long mark(void)
{
	struct timespec now;
	long ns;

	clock_gettime(CLOCK_MONOTONIC, &now);
	ns = now.tv_sec * 1000000000 + now.tv_nsec;
	ringtrace_emit(doomed, mark, ns, "Zoë");
	return ns;
}

FRAME long spin(long ms)
{
	burn(ms * 1000);
	ringtrace_emit(doomed, here, 0);
	return 0;
}

static void ask_in_handler(int number)
{
	(void)number;
	result_in_handler = ringtrace_snapshot(); // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

/* A child that emits @count events, and then stays or leaves as @order says. Gives its pid. */
static long child(const char *order, long count)
{
	pid_t pid = fork();

	if (pid) {
		if (strcmp(order, "daemon") != 0)
			waitpid(pid, NULL, 0);
		return pid;
	}
	steps(MAX_THREADS - 1, count);
	if (!strcmp(order, "killed_child"))
		raise(SIGKILL);
	if (!strcmp(order, "asking_child"))
		exit(ringtrace_snapshot());
	while (!strcmp(order, "daemon") && getchar() != EOF)
		continue;
	_exit(0);
}

static long obey(char *order)
{
	char *equals = strchr(order, '=');
	long value = equals ? strtol(equals + 1, NULL, 10) : 0;

	order[strcspn(order, "=\n")] = '\0';
	if (!strcmp(order, "steps"))
		return steps(0, value);
	if (!strcmp(order, "threads"))
		return start_threads(value);
	if (!strcmp(order, "mark"))
		return mark();
	if (!strcmp(order, "spin"))
		return spin(value);
	if (!strcmp(order, "sleep"))
		return usleep(value * 1000);
	if (!strcmp(order, "flush"))
		return ringtrace_flush();
	if (!strcmp(order, "snapshot"))
		return raise(SIGUSR1) ?: result_in_handler;
	if (!strcmp(order, "signal"))
		return signal((int)value, SIG_DFL), raise((int)value);
	if (!strcmp(order, "exit"))
		exit((int)value);
	return strcmp(order, "pid") ? child(order, value) : getpid();
}

static void answer(char *order)
{
	printf("%ld\n", obey(order));
	fflush(stdout);
}

int main(int argc, char **argv)
{
	size_t size = MAX_THREADS * sizeof(*emitted);
	int fd = open("emitted", O_RDWR | O_CREAT | O_TRUNC, 0666);
	char line[64];

	if (ftruncate(fd, (off_t)size))
		return 1;
	emitted = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	signal(SIGUSR1, ask_in_handler);
	ringtrace_set_log(print_log, NULL);
	if (ringtrace_init(NULL))
		return 3;
	for (int i = 1; i < argc; i++)
		answer(argv[i]);
	while (fgets(line, sizeof(line), stdin))
		answer(line);
	return 0;
}
