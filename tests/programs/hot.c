// SPDX-License-Identifier: MIT
/*
 * Spends CPU time in hot_three() and hot_one(), three to one, and prints the process's CPU time
 * in milliseconds.
 *
 *	-m MS	CPU time of each thread (default 400), in rounds of about 20 ms
 *	-t N	threads (default 1, the main one; more are named "hot-0" and so on)
 *	-s MS	sleep after each hot_one()
 *	-e	emit Test-Hot's enter and leave around each call, with the function's share
 *	-f N	emit N of Test-Hot's flood events in each round
 *	-w	print "ready" and wait for the end of standard input first
 */
#include <pthread.h>
#include <ringtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/programs/burn.h"

RINGTRACE_PROVIDER(hot, "Test-Hot");
RINGTRACE_EVENT(hot, enter, 1, RINGTRACE_INFO, 0x1, (u32, share));
RINGTRACE_EVENT(hot, leave, 2, RINGTRACE_INFO, 0x1, (u32, share));
RINGTRACE_EVENT(hot, flood, 3, RINGTRACE_INFO, 0x1, (u64, number));

#define QUARTER_US 5000
#define MAX_THREADS 4096

static long cpu_ms = 400, threads = 1, sleep_ms, flood;
static bool events;

FRAME void hot_three(void)
{
	burn(3 * QUARTER_US);
}

FRAME void hot_one(void)
{
	burn(QUARTER_US);
}

FRAME void call(void (*function)(void), uint32_t share)
{
	if (events)
		ringtrace_emit(hot, enter, share);
	function();
	if (events)
		ringtrace_emit(hot, leave, share);
}

FRAME void *work(void *name)
{
	if (name)
		pthread_setname_np(pthread_self(), name);
	for (long done = 0; done < cpu_ms * 1000; done += 4L * QUARTER_US) {
		call(hot_three, 3);
		call(hot_one, 1);
		if (sleep_ms)
			usleep(sleep_ms * 1000);
		for (long i = 0; i < flood; i++)
			ringtrace_emit(hot, flood, i);
	}
	return NULL;
}

static void work_on_threads(void)
{
	static pthread_t ids[MAX_THREADS];
	static char names[MAX_THREADS][16];

	for (int i = 0; i < threads; i++) {
		snprintf(names[i], sizeof(names[i]), "hot-%d", i);
		if (pthread_create(&ids[i], NULL, work, names[i]))
			abort();
	}
	for (int i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
}

int main(int argc, char **argv)
{
	bool wait = false;

	for (int option; (option = getopt(argc, argv, "m:t:s:ef:w")) != -1;) {
		if (option == 'm')
			cpu_ms = strtol(optarg, NULL, 10);
		else if (option == 't')
			threads = strtol(optarg, NULL, 10);
		else if (option == 's')
			sleep_ms = strtol(optarg, NULL, 10);
		else if (option == 'f')
			flood = strtol(optarg, NULL, 10);
		else if (option == 'e')
			events = true;
		else if (option == 'w')
			wait = true;
		else
			return 2;
	}
	if (threads > MAX_THREADS || ringtrace_init(NULL))
		return 1;
	if (wait)
		wait_for_input();
	start_cpu_time();
	if (threads > 1)
		work_on_threads();
	else
		work(NULL);
	print_cpu_time();
	return 0;
}
