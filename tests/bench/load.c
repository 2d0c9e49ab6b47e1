// SPDX-License-Identifier: MIT
/*
 * The load, the same for every tracer: PROGRAM SHAPE THREADS WARM_UP EVENTS RATE TIMED IDLE_MS
 *
 * Each thread writes WARM_UP events and then EVENTS measured ones, in bursts that keep to RATE a
 * second (0: flat out). If TIMED is 1, each event is timed alone. Then the process idles. Prints
 * JSON. eventpipe/Program.cs does likewise.
 */
#include <err.h>
#include <glob.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "tests/bench/tracer.h"

#define MAX_BURST 10000
#define BURSTS_A_SECOND 100 /* at least */
#define MAX_TIMED 100000    /* ns; a longer time counts as this */
#define SECOND 1000000000ull
#define SETTLE_US 60000

struct writer {
	pthread_t thread;
	unsigned index;
	uint64_t cpu_ns; /* in its bursts */
	uint64_t all_ns; /* with the sleeping between them */
	uint64_t wall_ns;
};

enum shape load_shape;
unsigned load_threads;
char load_text[] = "GET /api/v1/orders/12345?full=1";
uint8_t load_bytes[KILOBYTE];

static uint64_t warm_up, events, rate, timed;
static bool crowded; /* there are more threads than CPUs */
static pthread_barrier_t together;
/* How often each time was seen, between two readings of the clock. */
static uint32_t with_event[MAX_TIMED + 1], with_nothing[MAX_TIMED + 1];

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

static __attribute__((noinline)) void time_each(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++) {
		uint64_t early = now(CLOCK_MONOTONIC), before = now(CLOCK_MONOTONIC), after;

		tracer_write(i, i + 1);
		after = now(CLOCK_MONOTONIC);
		with_nothing[MIN(before - early, MAX_TIMED)]++;
		with_event[MIN(after - before, MAX_TIMED)]++;
	}
}

static int percentile(const uint32_t *counts, double share)
{
	int ns = 0;

	for (double left = share * (double)events; ns < MAX_TIMED && left > counts[ns]; ns++)
		left -= counts[ns];
	return ns;
}

/* The bursts of a crowd are spread evenly. */
static __attribute__((noinline)) void write_events(struct writer *writer, uint64_t count,
						   void (*write)(uint64_t, uint64_t))
{
	uint64_t burst = rate ? MIN(MAX(rate / BURSTS_A_SECOND, 1), MAX_BURST) : MAX_BURST;
	uint64_t began = now(CLOCK_MONOTONIC), cpu = now(CLOCK_THREAD_CPUTIME_ID);
	uint64_t behind = crowded ? burst * writer->index / load_threads : 0;

	writer->cpu_ns = 0;
	for (uint64_t done = 0, before; done < count; done += burst) {
		if (rate)
			sleep_until(began + (done + behind) * SECOND / rate);
		before = now(CLOCK_THREAD_CPUTIME_ID);
		write(done, MIN(done + burst, count));
		writer->cpu_ns += now(CLOCK_THREAD_CPUTIME_ID) - before;
	}
	writer->wall_ns = now(CLOCK_MONOTONIC) - began;
	writer->all_ns = now(CLOCK_THREAD_CPUTIME_ID) - cpu;
}

static void *run_writer(void *writer)
{
	write_events(writer, warm_up, tracer_write);
	pthread_barrier_wait(&together);
	pthread_barrier_wait(&together); /* main() has taken its readings */
	write_events(writer, events, timed ? time_each : tracer_write);
	return NULL;
}

/* Takes the highest CPU out of @unused. */
static cpu_set_t take_cpu(cpu_set_t *unused)
{
	int cpu = CPU_SETSIZE - 1;
	cpu_set_t one;

	while (!CPU_ISSET(cpu, unused))
		cpu--;
	CPU_CLR(cpu, unused);
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	return one;
}

/* Each has a CPU of its own, if there are enough. */
static struct writer *start_writers(void)
{
	struct writer *writers = calloc(load_threads, sizeof(*writers));
	pthread_attr_t attributes;
	cpu_set_t unused;

	if (!writers || sched_getaffinity(0, sizeof(unused), &unused))
		err(1, "cannot start the writers");
	crowded = (int)load_threads > CPU_COUNT(&unused);
	pthread_barrier_init(&together, NULL, load_threads + 1);
	pthread_attr_init(&attributes);
	for (unsigned i = 0; i < load_threads; i++) {
		cpu_set_t cpus = crowded ? unused : take_cpu(&unused);

		writers[i].index = i;
		pthread_attr_setaffinity_np(&attributes, sizeof(cpus), &cpus);
		if (pthread_create(&writers[i].thread, &attributes, run_writer, &writers[i]))
			errx(1, "cannot start a writer");
	}
	pthread_attr_destroy(&attributes);
	return writers;
}

/* Returns their CPU time in all, and the longest wall time. */
static struct writer end_writers(struct writer *writers)
{
	struct writer total = { 0 };

	for (unsigned i = 0; i < load_threads; i++) {
		pthread_join(writers[i].thread, NULL);
		total.cpu_ns += writers[i].cpu_ns;
		total.all_ns += writers[i].all_ns;
		total.wall_ns = MAX(total.wall_ns, writers[i].wall_ns);
	}
	free(writers);
	return total;
}

/* Lets the tracer catch up, and returns all CPU time so far: ours, and its daemons'. */
static uint64_t settle(void)
{
	uint64_t daemons;

	usleep(SETTLE_US);
	daemons = tracer_settle();
	return daemons + now(CLOCK_PROCESS_CPUTIME_ID);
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

static uint64_t idle_ns(uint64_t ms)
{
	uint64_t before = now(CLOCK_PROCESS_CPUTIME_ID);

	sleep_until(now(CLOCK_MONOTONIC) + ms * 1000000);
	return now(CLOCK_PROCESS_CPUTIME_ID) - before;
}

static void print_percentiles(void)
{
	int clock = percentile(with_nothing, 0.5);

	printf(", \"percentiles\": [%d, %d, %d]", percentile(with_event, 0.5) - clock,
	       percentile(with_event, 0.99) - clock, percentile(with_event, 0.999) - clock);
}

int main(int argc, char **argv)
{
	struct writer *writers, total;
	uint64_t all, flusher;

	if (argc != 8)
		errx(2, "expected SHAPE THREADS WARM_UP EVENTS RATE TIMED IDLE_MS");
	load_shape = strtoul(argv[1], NULL, 10);
	load_threads = strtoul(argv[2], NULL, 10);
	warm_up = strtoull(argv[3], NULL, 10);
	events = strtoull(argv[4], NULL, 10);
	rate = strtoull(argv[5], NULL, 10);
	timed = strtoull(argv[6], NULL, 10);
	memset(load_bytes, 'x', sizeof(load_bytes));

	tracer_start();
	writers = start_writers();
	pthread_barrier_wait(&together);
	all = settle();
	flusher = flusher_ns();
	pthread_barrier_wait(&together);
	total = end_writers(writers);
	all = settle() - all;

	printf("{\"writer_ns\": %" PRIu64 ", \"wall_ns\": %" PRIu64 ", \"behind_ns\": %" PRIu64
	       ", \"flusher_ns\": %" PRIu64,
	       total.cpu_ns, total.wall_ns, all - total.all_ns, flusher_ns() - flusher);
	printf(", \"idle_ns\": %" PRIu64, idle_ns(strtoull(argv[7], NULL, 10)));
	printf(", \"resident\": %" PRIu64, resident_bytes());
	if (timed)
		print_percentiles();
	printf(", \"lost\": %" PRIu64 "}\n", tracer_stop());
	return 0;
}
