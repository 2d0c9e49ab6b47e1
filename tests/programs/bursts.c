// SPDX-License-Identifier: MIT
/*
 * bursts STEP...: joins the session that the environment names, and takes these steps:
 *
 *	events=N	each thread emits N numbered events as fast as it can
 *	threads=N, text=N, gap=N	for later events: how many threads write them, the length
 *			of their text, and the turns of an empty loop before each
 *	wait		writes a line to standard error, and reads one
 *	lock		mlockall()
 *	fork		the child takes the remaining steps, and the parent waits for it
 *	kill		SIGKILL
 */
#include <err.h>
#include <pthread.h>
#include <ringtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_THREADS 256

RINGTRACE_PROVIDER(test, "Test-Bursts");
RINGTRACE_EVENT(test, order, 1, RINGTRACE_INFO, 0, (u64, n), (u32, cents), (str, who));

static long first, events, threads = 1, gap;
static char text[4096] = "customer";

static void *write_events(void *unused)
{
	for (long n = first; n < first + events; n++) {
		for (volatile long turn = 0; turn < gap; turn++)
			continue;
		ringtrace_emit(test, order, n, 1999, text);
	}
	return unused;
}

static void burst(void)
{
	pthread_t others[MAX_THREADS];

	for (long i = 1; i < threads; i++)
		if (pthread_create(&others[i], NULL, write_events, NULL))
			errx(1, "cannot start a thread");
	write_events(NULL);
	for (long i = 1; i < threads; i++)
		pthread_join(others[i], NULL);
	first += events;
}

static bool has(const char *step, const char *name, long *number, long most)
{
	if (strncmp(step, name, strlen(name)) != 0)
		return false;
	*number = strtol(step + strlen(name), NULL, 10);
	return *number <= most;
}

static void take(const char *step)
{
	long length;

	if (has(step, "events=", &events, INT32_MAX)) {
		burst();
	} else if (has(step, "text=", &length, sizeof(text) - 1)) {
		memset(text, 'x', length);
		text[length] = '\0';
	} else if (!strcmp(step, "wait")) {
		fprintf(stderr, "waiting %d\n", getpid());
		(void)!read(STDIN_FILENO, &length, 1);
	} else if (!strcmp(step, "lock")) {
		if (mlockall(MCL_CURRENT | MCL_FUTURE))
			err(1, "mlockall");
	} else if (!strcmp(step, "fork")) {
		if (fork())
			exit(wait(NULL) < 0);
	} else if (!strcmp(step, "kill")) {
		raise(SIGKILL);
	} else if (!has(step, "threads=", &threads, MAX_THREADS) &&
		   !has(step, "gap=", &gap, INT32_MAX)) {
		errx(2, "no such step: %s", step);
	}
}

int main(int argc, char **argv)
{
	if (ringtrace_init(NULL))
		errx(1, "no session");
	for (int i = 1; i < argc; i++)
		take(argv[i]);
	return 0;
}
