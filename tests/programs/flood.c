// SPDX-License-Identifier: MIT
/*
 * flood THREADS EVENTS: each thread emits that many numbered events as fast as it can. Log lines
 * go to standard error, and last of all "shutdown: ERROR". With FLOOD_MIGRATE set, threads keep
 * changing CPU.
 */
#include <pthread.h>
#include <ringtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

RINGTRACE_PROVIDER(test, "Test-Flood");
RINGTRACE_EVENT(test, tick, 1, RINGTRACE_INFO, 0, (u64, n), (u32, tid));

static uint64_t events;

static void print_line(void *context, int level, const char *message)
{
	fprintf(context, "log %d: %s\n", level, message);
}

static void *flood(void *unused)
{
	uint32_t tid = gettid();
	bool migrate = getenv("FLOOD_MIGRATE");
	cpu_set_t allowed, others;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (uint64_t n = 0; n < events; n++) {
		ringtrace_emit(test, tick, n, tid);
		if (migrate && n % 5000 == 0) {
			others = allowed;
			CPU_CLR(sched_getcpu(), &others);
			sched_setaffinity(0, sizeof(others), &others);
		}
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[256];
	unsigned long count = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
	int err;

	if (!count || count > 256)
		return 2;
	events = strtoull(argv[2], NULL, 10);
	ringtrace_set_log(print_line, stderr);
	err = ringtrace_init(NULL);
	if (err)
		fprintf(stderr, "init: %d\n", err);
	for (unsigned long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, flood, NULL);
	for (unsigned long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	fprintf(stderr, "shutdown: %d\n", ringtrace_shutdown());
	return 0;
}
