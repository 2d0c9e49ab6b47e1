// SPDX-License-Identifier: MIT
/*
 * served [ORDER...]: a program for clients to trace. It carries out its arguments, then the lines
 * of its input, and answers each with a number. Log lines go to standard error.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/guest_events.h"

RINGTRACE_EVENT(guest, placed, 3, RINGTRACE_VERBOSE | RINGTRACE_STACK, 0x4, (u32, n));

static void print_line(void *context, int level, const char *message)
{
	(void)context;
	if (!strstr(message, " falls back to ")) /* which depends on the host */
		dprintf(STDERR_FILENO, "log %d: %s\n", level, message);
}

static long one_of_each(long n)
{
	ringtrace_emit(guest, tick, n, 0);
	ringtrace_emit(guest, note, "Zoë");
	ringtrace_emit(guest, placed, n);
	return 0;
}

static long ticks(long count)
{
	for (long n = 0; n < count; n++)
		ringtrace_emit(guest, tick, n, 0);
	return 0;
}

/* Each takes 2 KB in the trace. */
static long notes(long count)
{
	char text[1000] = "";

	memset(text, 'x', sizeof(text) - 1);
	while (count--)
		ringtrace_emit(guest, note, text);
	return 0;
}

static long enabled(long unused)
{
	(void)unused;
	return ringtrace_enabled(guest, tick);
}

static __attribute__((noinline)) long spin(long ms)
{
	for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
		for (volatile int i = 0; i < 1000000; i++)
			continue;
	return 0;
}

static void *keep_writing(void *unused)
{
	for (;; usleep(200)) {
		ticks(20);
		ringtrace_emit(guest, note, "a string takes the other path");
	}
	return unused;
}

static long writers(long count)
{
	pthread_t thread;

	while (count--)
		EXPECT(!pthread_create(&thread, NULL, keep_writing, NULL));
	return 0;
}

/* The child lives until it is killed, or for a minute. */
static long child(long unused)
{
	pid_t pid = fork();

	(void)unused;
	if (pid)
		return pid;
	close_range(0, ~0u, 0);
	sleep(60);
	exit(0);
}

static long close_all(long unused)
{
	(void)unused;
	for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
		close(fd);
	return 0;
}

static long own_session(long unused)
{
	struct ringtrace_options options = { .size = sizeof(options), .output = "own.nettrace" };
	struct ringtrace_session *session;

	(void)unused;
	return ringtrace_session_start(&options, &session) ?: (long)session;
}

static long init(long unused)
{
	(void)unused;
	return ringtrace_init(NULL);
}

static long flush(long unused)
{
	(void)unused;
	return ringtrace_flush();
}

static long shut_down(long unused)
{
	(void)unused;
	return ringtrace_shutdown();
}

static long become(long uid)
{
	return setuid(uid) ? -errno : 0;
}

static long plugin(long n)
{
	void *object = dlopen(getenv("PLUGIN"), RTLD_NOW);

	EXPECT(object);
	((void (*)(uint32_t))dlsym(object, "plugin_emit"))(n);
	return dlclose(object);
}

static long leave(long unused)
{
	(void)unused;
	printf("buffered\n");
	pthread_exit(NULL);
}

static long quit(long status)
{
	exit((int)status);
}

/* An order is a name, and perhaps '=' and a number. */
static void obey(const char *order)
{
#define ORDER(name)         \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		long (*run)(long number);
	} orders[] = {
		ORDER(one_of_each), ORDER(ticks),   ORDER(notes), ORDER(enabled),
		ORDER(spin),	    ORDER(writers), ORDER(child), ORDER(close_all),
		ORDER(own_session), ORDER(init),    ORDER(flush), ORDER(shut_down),
		ORDER(become),	    ORDER(plugin),  ORDER(leave), ORDER(quit),
	};
	size_t length = strcspn(order, "=\n"), i = 0;

	while (strlen(orders[i].name) != length || strncmp(order, orders[i].name, length) != 0)
		EXPECT(++i < sizeof(orders) / sizeof(*orders));
	dprintf(STDOUT_FILENO, "%ld\n",
		orders[i].run(order[length] == '=' ? strtol(order + length + 1, NULL, 10) : 0));
}

int main(int argc, char **argv)
{
	char line[128];

	ringtrace_set_log(print_line, NULL);
	EXPECT(!ringtrace_init(NULL));
	ringtrace_emit(guest, note, "first");
	for (int i = 1; i < argc; i++)
		obey(argv[i]);
	while (fgets(line, sizeof(line), stdin))
		obey(line);
}
