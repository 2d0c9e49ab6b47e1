// SPDX-License-Identifier: MIT
/*
 * The load, the same for every tracer: PROGRAM THREADS WARM_UP EVENTS RATE IDLE_MS
 *
 * Each thread has a CPU of its own, and writes WARM_UP events and then EVENTS measured ones, in
 * bursts that keep to RATE a second (0: flat out). Then the process idles. Prints JSON.
 */
#include <err.h>
#include <glob.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/bench/tracer.h"

#define BURST 10000
#define SECOND 1000000000ull
#define SETTLE_US 200000

struct writer {
	pthread_t thread;
	uint64_t cpu_ns;
	uint64_t wall_ns;
};

static uint64_t warm_up, events, rate;
static pthread_barrier_t together;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	if (clock_gettime(clock, &time))
		err(1, "clock_gettime");
	return time.tv_sec * SECOND + time.tv_nsec;
}

static void sleep_until(uint64_t ns)
{
	struct timespec time = { ns / SECOND, ns % SECOND };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static __attribute__((noinline)) void write_events(struct writer *writer, uint64_t count)
{
	uint64_t began = now(CLOCK_MONOTONIC);

	writer->cpu_ns = 0;
	for (uint64_t done = 0; done < count;) {
		uint64_t end = count - done > BURST ? done + BURST : count;
		uint64_t before = now(CLOCK_THREAD_CPUTIME_ID);

		tracer_write(done, end);
		writer->cpu_ns += now(CLOCK_THREAD_CPUTIME_ID) - before;
		done = end;
		if (rate)
			sleep_until(began + done * SECOND / rate);
	}
	writer->wall_ns = now(CLOCK_MONOTONIC) - began;
}

static void *run_writer(void *writer)
{
	write_events(writer, warm_up);
	pthread_barrier_wait(&together);
	write_events(writer, events);
	return NULL;
}

/* Starts @writer on the highest CPU in @unused, and takes that out. */
static void start_writer(struct writer *writer, cpu_set_t *unused)
{
	int cpu = CPU_SETSIZE - 1;
	pthread_attr_t attributes;
	cpu_set_t one;

	while (!CPU_ISSET(cpu, unused))
		cpu--;
	CPU_CLR(cpu, unused);
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(one), &one);
	if (pthread_create(&writer->thread, &attributes, run_writer, writer))
		errx(1, "cannot start a writer");
	pthread_attr_destroy(&attributes);
}

/* Returns the writers' CPU time in all, and the longest wall time. */
static struct writer run_writers(int threads)
{
	static struct writer writers[CPU_SETSIZE];
	struct writer total = { 0 };
	cpu_set_t unused;

	if (sched_getaffinity(0, sizeof(unused), &unused) || threads > CPU_COUNT(&unused))
		errx(2, "more threads than CPUs");
	pthread_barrier_init(&together, NULL, threads);
	for (int i = 0; i < threads; i++)
		start_writer(&writers[i], &unused);
	for (int i = 0; i < threads; i++) {
		pthread_join(writers[i].thread, NULL);
		total.cpu_ns += writers[i].cpu_ns;
		if (writers[i].wall_ns > total.wall_ns)
			total.wall_ns = writers[i].wall_ns;
	}
	return total;
}

static const char *first_line(const char *path)
{
	static char line[256];
	FILE *file = fopen(path, "re");

	if (!file || !fgets(line, sizeof(line), file))
		line[0] = '\0';
	if (file)
		fclose(file);
	return line;
}

/* The flusher's CPU time since it started, or 0 if there is none. */
static uint64_t flusher_ns(void)
{
	uint64_t ns = 0;
	glob_t names;

	if (glob("/proc/self/task/*/comm", 0, NULL, &names))
		errx(1, "cannot list threads");
	for (size_t i = 0; i < names.gl_pathc; i++) {
		unsigned tid = strtoul(names.gl_pathv[i] + strlen("/proc/self/task/"), NULL, 10);

		/* The clock that pthread_getcpuclockid() would give. */
		if (strcmp(first_line(names.gl_pathv[i]), "ringtrace-flush\n") == 0)
			ns += now(~tid << 3 | 6);
	}
	globfree(&names);
	return ns;
}

static uint64_t resident_bytes(void)
{
	return strtoull(strchrnul(first_line("/proc/self/statm"), ' '), NULL, 10) * getpagesize();
}

int main(int argc, char **argv)
{
	uint64_t flusher, idle;
	struct writer total;

	if (argc != 6)
		errx(2, "expected THREADS WARM_UP EVENTS RATE IDLE_MS");
	warm_up = strtoull(argv[2], NULL, 10);
	events = strtoull(argv[3], NULL, 10);
	rate = strtoull(argv[4], NULL, 10);

	tracer_start();
	total = run_writers(strtol(argv[1], NULL, 10));
	usleep(SETTLE_US);
	flusher = flusher_ns();
	idle = now(CLOCK_PROCESS_CPUTIME_ID);
	sleep_until(now(CLOCK_MONOTONIC) + strtoull(argv[5], NULL, 10) * 1000000);
	idle = now(CLOCK_PROCESS_CPUTIME_ID) - idle;

	printf("{\"writer_ns\": %" PRIu64 ", \"wall_ns\": %" PRIu64 ", \"flusher_ns\": %" PRIu64
	       ", \"idle_ns\": %" PRIu64 ", \"resident\": %" PRIu64,
	       total.cpu_ns, total.wall_ns, flusher, idle, resident_bytes());
	printf(", \"lost\": %" PRIu64 "}\n", tracer_stop());
	return 0;
}
