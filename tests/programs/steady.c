// SPDX-License-Identifier: MIT
/*
 * steady [RATE]: emits that many numbered events a second until standard input ends, and then
 * prints how many it wrote and what ringtrace_shutdown() returned. Each line of input is a command,
 * and is answered with the count so far. Log lines go to standard error.
 *
 *	N	emit N events, and flush
 *	deep N	likewise, with stacks
 *	late	emit an event of a kind that was not used before
 *	fork N	have a child emit N events, and wait for it
 */
#include <poll.h>
#include <ringtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

RINGTRACE_PROVIDER(test, "Test-Steady");
RINGTRACE_EVENT(test, tick, 1, RINGTRACE_INFO, 0, (u64, n));
RINGTRACE_EVENT(test, deep, 2, RINGTRACE_VERBOSE | RINGTRACE_STACK, 0, (u64, n));
RINGTRACE_EVENT(test, late, 3, RINGTRACE_INFO, 0, (u64, n), (str, text));

#define STEP_MS 2

static unsigned long written;

static void print_line(void *context, int level, const char *message)
{
	fprintf(context, "log %d: %s\n", level, message);
}

static void emit_ticks(unsigned long count)
{
	for (; count; count--)
		ringtrace_emit(test, tick, written++);
}

static __attribute__((noinline)) void emit_with_stacks(unsigned long count)
{
	for (; count; count--)
		ringtrace_emit(test, deep, written++);
}

static void obey(const char *line)
{
	unsigned long count = strtoul(line + strcspn(line, "0123456789"), NULL, 10);

	if (!strncmp(line, "deep", 4)) {
		emit_with_stacks(count);
	} else if (!strncmp(line, "late", 4)) {
		ringtrace_emit(test, late, written++, "late");
	} else if (strncmp(line, "fork", 4) != 0) {
		emit_ticks(count);
	} else if (!fork()) {
		emit_ticks(count);
		_exit(ringtrace_shutdown() != 0);
	}
	wait(NULL);
	ringtrace_flush();
	printf("%lu\n", written);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	unsigned long rate = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
	struct pollfd input = { .events = POLLIN };
	char line[64];

	ringtrace_set_log(print_line, stderr);
	if (ringtrace_init(NULL))
		return 1;
	setvbuf(stdin, NULL, _IONBF, 0);
	for (;;) {
		if (poll(&input, 1, rate ? STEP_MS : -1) <= 0)
			emit_ticks(rate * STEP_MS / 1000);
		else if (fgets(line, sizeof(line), stdin))
			obey(line);
		else
			break;
	}
	printf("%lu %d\n", written, ringtrace_shutdown());
	return 0;
}
