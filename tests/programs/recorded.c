// SPDX-License-Identifier: MIT
/* recorded COUNT ENDING: emits COUNT events, then ends in one of the ways of main(). */
#include <ringtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

RINGTRACE_PROVIDER(recorded, "Recorded");
RINGTRACE_EVENT(recorded, step, 1, RINGTRACE_INFO, 0x1, (u64, number));
RINGTRACE_EVENT(recorded, signalled, 2, RINGTRACE_INFO, 0x2, (i32, number));

static void emit_steps(const char *count)
{
	for (uint64_t i = 0, end = strtoull(count, NULL, 10); i < end; i++)
		ringtrace_emit(recorded, step, i);
}

/* Tells of each signal, and shuts down at leisure after the first, unless it is @stubborn. */
static int serve(bool stubborn)
{
	struct timespec leisure = { .tv_nsec = 100000000 };
	sigset_t set;
	int number;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	dprintf(STDOUT_FILENO, "ready %d\n", getpid());
	for (number = sigwaitinfo(&set, NULL); number > 0;
	     number = sigtimedwait(&set, NULL, stubborn ? NULL : &leisure)) {
		ringtrace_emit(recorded, signalled, number);
		dprintf(STDOUT_FILENO, "got %d\n", number);
	}
	return 7;
}

int main(int argc, char **argv)
{
	const char *ending = argc > 2 ? argv[2] : "";

	if (argc < 2 || ringtrace_init(NULL))
		return 2;
	emit_steps(argv[1]);
	if (strcmp(ending, "abort") == 0)
		abort();
	if (strcmp(ending, "kill") == 0)
		raise(SIGKILL);
	if (strcmp(ending, "exec") == 0)
		return execl(argv[0], argv[0], argv[1], NULL);
	if (strcmp(ending, "serve") == 0 || strcmp(ending, "stubborn") == 0)
		return serve(strcmp(ending, "stubborn") == 0);
	if (strcmp(ending, "fork") == 0 && fork() == 0)
		emit_steps(argv[1]);
	wait(NULL);
	return 0;
}
