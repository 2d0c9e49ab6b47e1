// SPDX-License-Identifier: MIT
/*
 * Serves requests on two threads, in functions that are named for the span that they run in:
 * PROGRAM MILLISECONDS MICROSECONDS [wait]. Each thread works for the former, in steps of the
 * latter. This is built as a program and as a plugin, each with either library.
 */
#include <pthread.h>
#include <ringtrace.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/programs/burn.h"

RINGTRACE_PROVIDER(shop, "Shop");
RINGTRACE_SPAN(shop, request, 1, RINGTRACE_INFO, 0x1);
RINGTRACE_SPAN(shop, query, 3, RINGTRACE_INFO, 0x1);
RINGTRACE_SPAN(shop, job, 5, RINGTRACE_INFO, 0x1);

static long work_us, step_us;

static inline __attribute__((always_inline)) void step(void)
{
	for (long end = thread_cpu_us() + step_us; thread_cpu_us() < end;)
		for (int i = 0; i < 10000; i++)
			__asm__ volatile("");
}

FRAME void in_request(void)
{
	step();
}

FRAME void in_query(bool blocks)
{
	step();
	if (blocks)
		usleep(100);
}

FRAME void in_job(void)
{
	step();
}

FRAME void in_none(void)
{
	step();
}

static void serve_request(struct ringtrace_span *job, bool blocks)
{
	ringtrace_scope(shop, request);
	{
		ringtrace_scope(shop, query);
		in_query(blocks);
	}
	ringtrace_span_enter(job);
	in_job();
	ringtrace_span_leave(job);
	in_request();
}

static void *serve(void *job)
{
	for (long end = thread_cpu_us() + work_us, count = 0; thread_cpu_us() < end; count++) {
		serve_request(job, count * step_us % 4000 < step_us);
		in_none();
	}
	ringtrace_span_stop(job);
	return NULL;
}

int main(int argc, char **argv)
{
	struct ringtrace_span jobs[2];
	pthread_t other;

	if (argc < 3 || ringtrace_init(NULL))
		return 1;
	work_us = strtol(argv[1], NULL, 10) * 1000;
	step_us = strtol(argv[2], NULL, 10);
	if (argc > 3) {
		puts("ready");
		fflush(stdout);
		while (!ringtrace_span_enabled(shop, job))
			usleep(1000);
	}
	for (int i = 0; i < 2; i++) {
		ringtrace_span_start(&jobs[i], shop, job);
		ringtrace_span_leave(&jobs[i]);
	}
	if (pthread_create(&other, NULL, serve, &jobs[1]))
		return 1;
	serve(&jobs[0]);
	return pthread_join(other, NULL);
}
