// SPDX-License-Identifier: MIT
/*
 * A program with a callback and counters. It does what each line of its input says, and answers
 * with a number. It answers once before that, when ringtrace_init() has returned.
 */
#include "tests/programs/stateful.h"

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

RINGTRACE_EVENT(shop, heard, 1, RINGTRACE_ALWAYS, 0, (u32, command), (u32, level), (u64, keywords),
		(u64, session), (str, arguments), (str, mode), (i64, state));
RINGTRACE_EVENT(shop, blob, 2, RINGTRACE_INFO, 0x1, (bytes, data));
RINGTRACE_EVENT(shop, stacked, 3, RINGTRACE_INFO | RINGTRACE_STACK, 0x1);

#define THREADS 4

static struct ringtrace_session *sessions[RINGTRACE_MAX_SESSIONS];
static struct ringtrace_provider_handle *passing;
static _Atomic long state, stall, diary = -1, in_call, calls;
static _Atomic bool churning;
static void *plugin;

static void on_request(void *context, const struct ringtrace_request *request)
{
	char arguments[512] = "", *at = arguments;

	(void)context;
	for (size_t i = 0; i < request->argument_count; i++)
		at += sprintf(at, "[%s|%s]", request->arguments[i].key,
			      request->arguments[i].value);
	while (stall)
		usleep(1000);
	if (diary >= 0)
		dprintf((int)diary, "%s %u\n", request->provider, request->command);
	ringtrace_emit(shop, heard, request->command, request->level, request->keywords,
		       request->session, arguments, ringtrace_request_argument(request, "mode"),
		       state);
}

RINGTRACE_CALLBACK(shop, on_request, NULL);

static void print_log(void *context, int level, const char *message)
{
	(void)context;
	if (level <= RINGTRACE_WARNING)
		warnx("%s", message);
}

static long start(long index, char *rest)
{
	const char *output = strsep(&rest, " ");
	struct ringtrace_options options = { sizeof(options), output, rest, .buffer_mb = 1 };

	return ringtrace_session_start(&options, &sessions[index]);
}

static void count_one(int signal)
{
	(void)signal;
	ringtrace_count(shop, orders, 1);
}

static void *count_many(void *times)
{
	for (long i = 0; i < *(long *)times; i++) {
		ringtrace_gauge_add(shop, queue, 0.5);
		if (i % 1000)
			ringtrace_count(shop, orders, 1);
		else
			(void)raise(SIGUSR1);
	}
	return NULL;
}

static long count(long times)
{
	pthread_t threads[THREADS];

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = count_one }, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, count_many, &times);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return THREADS * times;
}

static long emit(long times, size_t size)
{
	static const char zeros[RINGTRACE_MAX_PAYLOAD];

	for (long i = 0; i < times; i++)
		ringtrace_emit(shop, blob, zeros, size);
	return 0;
}

/* @open has a bit for each session that is enabled, and is freed when the provider is deleted. */
static void check_order(void *open, const struct ringtrace_request *request)
{
	uint64_t bit = 1ull << request->session % 64, *bits = open;

	if (in_call++ || !(*bits & bit) != (request->command == RINGTRACE_COMMAND_ENABLE))
		errx(1, "command %u is out of turn", request->command);
	if (request->command != RINGTRACE_COMMAND_CAPTURE_STATE)
		*bits ^= bit;
	sched_yield();
	calls++;
	in_call--;
}

static void *come_and_go(void *unused)
{
	while (churning) {
		uint64_t *open = calloc(1, sizeof(*open));
		struct ringtrace_provider_options options = { sizeof(options), "Test-Passing",
							      check_order, open };
		struct ringtrace_provider_handle *provider;

		if (ringtrace_provider_create(&options, &provider))
			errx(1, "cannot create");
		usleep(calls % 500);
		if (ringtrace_provider_delete(provider) || *open || in_call)
			errx(1, "deleted with a session still enabled");
		free(open);
	}
	return unused;
}

static long churn(long rounds)
{
	pthread_t thread;

	churning = true;
	pthread_create(&thread, NULL, come_and_go, NULL);
	for (long i = 0; i < rounds || !calls; i++) {
		if (start(0, (char[]){ "/dev/null *:::EventCounterIntervalSec=0.01" }))
			errx(1, "cannot start");
		ringtrace_capture_state("*-passing");
		ringtrace_session_stop(sessions[0], NULL);
	}
	churning = false;
	pthread_join(thread, NULL);
	return 0;
}

static void delete_self(void *context, const struct ringtrace_request *request)
{
	(void)context;
	calls++;
	if (request->command == RINGTRACE_COMMAND_CAPTURE_STATE &&
	    ringtrace_provider_delete(passing))
		errx(1, "cannot delete from the callback");
}

static long create(size_t size, const char *name)
{
	struct {
		struct ringtrace_provider_options known;
		long unknown;
	} options = { { size, name, delete_self, NULL }, 1 };

	return ringtrace_provider_create(&options.known, &passing);
}

static long in_child(long times)
{
	pid_t child = fork();

	if (!child) {
		ringtrace_count(shop, orders, times);
		exit(0);
	}
	return waitpid(child, NULL, 0);
}

static void exit_now(int signal)
{
	(void)signal;
	exit(0); /* NOLINT(bugprone-signal-handler,cert-sig30-c): programs do */
}

/* malloc_stats() prints with the allocator locked, so the signal comes under that lock. */
static long exit_inside_malloc(void)
{
	int ends[2];

	sigaction(SIGPIPE, &(struct sigaction){ .sa_handler = exit_now }, NULL);
	if (pipe(ends) || close(ends[0]) || dup2(ends[1], STDERR_FILENO) < 0)
		return -1;
	malloc_stats();
	_exit(3);
}

static long set(_Atomic long *variable, long value)
{
	*variable = value;
	return value < 0;
}

static long obey(const char *command, long number, char *rest)
{
#define ON(name, result)            \
	if (!strcmp(command, name)) \
	return result
	ON("start", start(number, rest));
	ON("stop", ringtrace_session_stop(sessions[number], NULL));
	ON("shutdown", ringtrace_shutdown());
	ON("capture", ringtrace_capture_state(rest));
	ON("state", set(&state, number));
	ON("stall", set(&stall, number));
	ON("diary", set(&diary, creat(rest, 0600)));
	ON("load", !(plugin = dlopen(rest, RTLD_NOW)));
	ON("unload", dlclose(plugin) || dlopen(rest, RTLD_NOW | RTLD_NOLOAD));
	ON("create", create(number, rest));
	ON("delete", ringtrace_provider_delete(passing));
	ON("calls", calls);
	ON("churn", churn(number));
	ON("count", count(number));
	ON("gauge", (ringtrace_gauge_set(shop, queue, (double)number), 0));
	ON("emit", emit(number, strtoul(rest, NULL, 10)));
	ON("stacked", (ringtrace_emit(shop, stacked), 0));
	ON("enabled", ringtrace_enabled(shop, blob));
	ON("leave", (pthread_exit(NULL), 0));
	ON("interrupted", exit_inside_malloc());
	ON("fork", in_child(number));
	errx(2, "no such command: %s", command);
}

/* A line is a command, a number, and the rest. */
int main(void)
{
	char line[1024];

	ringtrace_set_log(print_log, NULL);
	dprintf(STDOUT_FILENO, "%d\n", ringtrace_init(NULL));
	while (fgets(line, sizeof(line), stdin)) {
		char *rest = strtok(line, "\n"), *command = strsep(&rest, " ");
		long number = strtol(strsep(&rest, " ") ?: "0", NULL, 10);

		dprintf(STDOUT_FILENO, "%ld\n", obey(command, number, rest));
	}
	return 0;
}
