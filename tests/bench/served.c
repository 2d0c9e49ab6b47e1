// SPDX-License-Identifier: MIT
/*
 * A program that waits for diagnostic clients. Each line of its input is one of these, and is
 * answered with numbers:
 *
 *	lone 0 0		emits one event: the time just before
 *	write EVENTS RATE	never sleeping: ns in all, the longest gap, and times blocked
 *	count THREADS N		ns in all for a sum, a gauge, and one atomic that all share
 */
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <ringtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>

#define SECOND 1000000000ull
#define BURST 100

RINGTRACE_PROVIDER(bench, "Bench");
RINGTRACE_EVENT(bench, pair, 1, RINGTRACE_INFO, 0x1, (u64, id), (u32, value));
RINGTRACE_SUM(bench, sum, NULL, NULL);
RINGTRACE_GAUGE(bench, gauge, NULL, NULL);

enum update {
	SUM,
	SET,
	SHARED,
	UPDATES
};

static uint64_t updates, spent[UPDATES];
static pthread_barrier_t together;
static _Alignas(128) uint64_t shared;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static long times_blocked(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static void write_events(uint64_t count, uint64_t rate)
{
	uint64_t began = now(CLOCK_MONOTONIC), last = began, longest = 0;
	long blocked = times_blocked();

	for (uint64_t done = 0; done < count;) {
		uint64_t time = now(CLOCK_MONOTONIC);

		longest = MAX(longest, time - last);
		last = time;
		if (time - began >= done * SECOND / rate)
			for (uint64_t end = done + BURST; done < end; done++)
				ringtrace_emit(bench, pair, done, (uint32_t)done);
	}
	printf("%" PRIu64 " %" PRIu64 " %ld\n", last - began, longest, times_blocked() - blocked);
}

#define TIME(kind, update)                                                             \
	do {                                                                           \
		uint64_t began;                                                        \
		pthread_barrier_wait(&together);                                       \
		began = now(CLOCK_THREAD_CPUTIME_ID);                                  \
		for (uint64_t i = 0; i < updates; i++)                                 \
			update;                                                        \
		__atomic_fetch_add(&spent[kind], now(CLOCK_THREAD_CPUTIME_ID) - began, \
				   __ATOMIC_RELAXED);                                  \
	} while (0)

static void *update_all(void *cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET((uintptr_t)cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
	TIME(SUM, ringtrace_count(bench, sum, 1));
	TIME(SET, ringtrace_gauge_set(bench, gauge, (double)i));
	TIME(SHARED, __atomic_fetch_add(&shared, 1, __ATOMIC_RELAXED));
	return NULL;
}

static void count(unsigned threads, uint64_t times)
{
	static pthread_t ids[CPU_SETSIZE];
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	updates = times;
	pthread_barrier_init(&together, NULL, threads);
	for (uintptr_t cpu = 0, started = 0; started < threads; cpu++)
		if (CPU_ISSET(cpu, &allowed) &&
		    pthread_create(&ids[started++], NULL, update_all, (void *)cpu))
			errx(1, "cannot start a thread");
	for (unsigned i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", spent[SUM], spent[SET], spent[SHARED]);
}

int main(void)
{
	char line[256];

	if (ringtrace_init(NULL))
		errx(1, "cannot start");
	setlinebuf(stdout);
	puts("0");
	while (fgets(line, sizeof(line), stdin)) {
		char *rest = strchrnul(line, ' ');
		uint64_t first = strtoull(rest, &rest, 10), second = strtoull(rest, NULL, 10);

		if (*line == 'w') {
			write_events(first, second);
		} else if (*line == 'c') {
			count(first, second);
		} else {
			first = now(CLOCK_MONOTONIC);
			ringtrace_emit(bench, pair, 0, 0);
			printf("%" PRIu64 "\n", first);
		}
	}
	return 0;
}
