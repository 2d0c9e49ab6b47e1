// SPDX-License-Identifier: MIT
/*
 * children COUNT brief|live|killed: forks children that each emit ten events. Brief ones
 * end at once. The others live together for a second, and then exit or are killed.
 */
#include <ringtrace.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/timing.h"

RINGTRACE_PROVIDER(bench, "Bench");
RINGTRACE_EVENT(bench, pair, 1, RINGTRACE_INFO, 0x1, (u64, id), (u32, value));

static void be_child(const char *life, const int gate[2])
{
	close(gate[1]);
	for (int i = 0; i < 10; i++)
		ringtrace_emit(bench, pair, i, i);
	if (strcmp(life, "brief") != 0)
		CHECK(read(gate[0], &(char){ 0 }, 1));
	if (!strcmp(life, "killed"))
		raise(SIGKILL);
	exit(0);
}

static void be_parent(long count, const char *life)
{
	bool brief = !strcmp(life, "brief");
	int gate[2];

	CHECK(pipe(gate) || (!getenv("BENCH_FLOOR") && ringtrace_init(NULL)));
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		CHECK(child < 0);
		if (!child)
			be_child(life, gate);
		if (brief)
			wait(NULL);
	}
	sleep(!brief);
	close(gate[1]);
	while (wait(NULL) > 0)
		continue;
	exit(0);
}

static double ns_of(struct timeval time)
{
	return (double)time.tv_sec * 1e9 + (double)time.tv_usec * 1e3;
}

/* This process adopts the finisher, so that its time counts too. */
int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	struct rusage all;

	CHECK(!count || prctl(PR_SET_CHILD_SUBREAPER, 1));
	if (!fork())
		be_parent(count, argv[2]);
	for (int status; wait(&status) > 0;)
		CHECK(status);
	getrusage(RUSAGE_CHILDREN, &all);
	tell("cpu", (ns_of(all.ru_utime) + ns_of(all.ru_stime)) / (double)count);
	return 0;
}
