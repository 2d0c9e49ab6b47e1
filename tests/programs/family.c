// SPDX-License-Identifier: MIT
/*
 * family CHILDREN AT_ONCE EVENTS [kill]: forks children that each emit so many events, and then
 * exit or kill themselves. Prints a line when they have ended, and ends with its standard input.
 */
#include <ringtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

RINGTRACE_PROVIDER(test, "Test-Family");
RINGTRACE_EVENT(test, tick, 1, RINGTRACE_INFO, 0, (u64, n));

static void work(unsigned long events, int killed)
{
	for (unsigned long n = 1; n <= events; n++) {
		ringtrace_emit(test, tick, n);
		if (n % 1000 == 0 || n == events)
			ringtrace_flush();
	}
	if (killed)
		raise(SIGKILL);
	exit(0);
}

int main(int argc, char **argv)
{
	if (argc < 4 || ringtrace_init(NULL))
		return 1;
	for (unsigned long i = 0; i < strtoul(argv[1], NULL, 10); i++) {
		if (i >= strtoul(argv[2], NULL, 10))
			wait(NULL);
		if (!fork())
			work(strtoul(argv[3], NULL, 10), argc > 4);
	}
	while (wait(NULL) > 0)
		continue;
	puts("ended");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	return 0;
}
