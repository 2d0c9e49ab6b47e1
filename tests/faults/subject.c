// SPDX-License-Identifier: MIT
/*
 * Takes the steps that its arguments name, whatever fails. Prints "failed STEP ERRNO", "log LEVEL
 * TEXT", and "wrote COUNT" for the events that it emitted while they were on.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <ringtrace.h>
#include <ringtrace_reader.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/expect.h"

#define TICKS 400

RINGTRACE_PROVIDER(test, "Subject");
RINGTRACE_EVENT(test, tick, 1, RINGTRACE_INFO, 1, (u32, n), (str, text));
RINGTRACE_EVENT(test, deep, 2, RINGTRACE_INFO | RINGTRACE_STACK, 2, (u32, n));
RINGTRACE_SPAN(test, job, 3, RINGTRACE_INFO, 1, (u32, n));
RINGTRACE_SUM(test, jobs, "Jobs", "");

static unsigned written;
static struct ringtrace_provider_handle *provider;
static struct ringtrace_reader *reader;
static struct ringtrace_session *listening;

static void on_log(void *unused, int level, const char *message)
{
	(void)unused;
	printf("log %d %s\n", level, message);
}

static void wrote(bool on)
{
	__atomic_fetch_add(&written, on, __ATOMIC_RELAXED);
}

static int init(void)
{
	return ringtrace_init(NULL);
}

static int ticks(void)
{
	for (uint32_t n = 0; n < TICKS; n++) {
		wrote(ringtrace_enabled(test, tick));
		ringtrace_emit(test, tick, n, "some forty letters, to fill blocks fast");
	}
	return 0;
}

static int stacks(void)
{
	for (uint32_t n = 0; n < 3; n++) {
		wrote(ringtrace_enabled(test, deep));
		ringtrace_emit(test, deep, n);
	}
	return 0;
}

static int spans(void)
{
	for (uint32_t n = 0; n < 3; n++) {
		ringtrace_scope(test, job, n);

		for (int events = 0; events < 3; events++)
			wrote(ringtrace_enabled(test, tick));
		ringtrace_emit(test, tick, n, "in a span");
		ringtrace_count(test, jobs, 1);
	}
	return 0;
}

static void on_request(void *unused, const struct ringtrace_request *request)
{
	(void)unused;
	printf("heard %u\n", request->command);
}

static int create(void)
{
	struct ringtrace_provider_options options = { sizeof(options), "Subject", on_request,
						      NULL };

	return ringtrace_provider_create(&options, &provider);
}

static int dynamic(void)
{
	struct ringtrace_event_options options = { sizeof(options),
						   "made",
						   9,
						   RINGTRACE_INFO,
						   1,
						   &(struct ringtrace_field){ "n",
									      RINGTRACE_TYPE_U32 },
						   1 };
	struct ringtrace_value value = { "n", RINGTRACE_TYPE_U32, &(uint32_t){ 7 }, 4 };
	struct ringtrace_event_handle *event;
	int err = ringtrace_event_create(provider, &options, &event);

	if (err)
		return err;
	wrote(ringtrace_event_enabled(event));
	err = ringtrace_event_write(event, value.data, value.size);
	wrote(ringtrace_provider_enabled(provider, RINGTRACE_INFO, 1));
	return ringtrace_write_dynamic(provider, "named", RINGTRACE_INFO, 1, &value, 1) ?: err;
}

static int delete (void)
{
	return ringtrace_provider_delete(provider);
}

static int runtime(void)
{
	struct ringtrace_code code = { sizeof(code),
				       (void *)4096,
				       16,
				       "jitted",
				       "a.js",
				       &(struct ringtrace_line){ 0, 1 },
				       1 };
	struct ringtrace_heap *heap;
	int err = ringtrace_code_load(&code) ?: ringtrace_heap_create(NULL, &heap);

	if (err)
		return err;
	err = ringtrace_heap_begin(heap, RINGTRACE_HEAP_GRAPH);
	if (!err) {
		err = ringtrace_heap_type(heap, 1, "Thing")
			      ?: ringtrace_heap_object(heap, 8, 1, 24);
		err = ringtrace_heap_end(heap) ?: err;
	}
	return ringtrace_heap_delete(heap) ?: ringtrace_code_unload(code.start) ?: err;
}

static int start_listening(void)
{
	struct ringtrace_options options = { sizeof(options), .providers = "Subject:1" };
	struct ringtrace_listener *listener;
	int err = ringtrace_listener_start(&options, &listener, &listening);

	err = err ?: ringtrace_reader_open_listener(&reader, listener, NULL);
	errno = EDOM; /* the reader makes no promise */
	return err;
}

static int read_all(void)
{
	const struct ringtrace_reader_event *event;
	unsigned count = 0;
	int stopped, err;

	if (!reader)
		return 0;
	stopped = ringtrace_session_stop(listening, NULL);
	while ((err = ringtrace_reader_next(reader, &event)) > 0)
		count++;
	printf("read %u %lu\n", count, ringtrace_reader_get_status(reader)->lost);
	ringtrace_reader_close(reader);
	errno = EDOM;
	return stopped ?: err;
}

static int fork_child(void)
{
	int status, err;
	pid_t child = fork();

	if (!child) {
		EXPECT(errno, EDOM);
		written = 0;
		ticks();
		printf("wrote %u\n", written);
		err = ringtrace_shutdown();
		if (err)
			printf("failed child %d\n", -err);
		_exit(0);
	}
	if (child < 0)
		errno = EDOM;
	else
		EXPECT(waitpid(child, &status, 0) == child && !status, true);
	return 0;
}

/* Lets the test act, until it sends a line or hangs up. */
static int pause_for_test(void)
{
	puts("paused");
	return read(STDIN_FILENO, &(char){ 0 }, 1) < 0;
}

static int spin(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 200; clock() < end;)
		continue;
	return 0;
}

static void *do_nothing(void *unused)
{
	while (pause())
		continue;
	return unused;
}

/* Mishandles a failed allocation in the way that FLAW names, which the sweep has to notice. */
static int flawed(void)
{
	static void *volatile kept;
	const char *flaw = getenv("FLAW");
	bool failed = !(kept = malloc(1));
	pthread_t thread;

	errno = EDOM;
	if (!failed || !flaw)
		return 0;
	if (!strcmp(flaw, "crash"))
		abort();
	if (!strcmp(flaw, "hang"))
		do_nothing(NULL);
	for (int i = 0; i < 9 && !strcmp(flaw, "memory"); i++)
		kept = malloc(1);
	if (!strcmp(flaw, "mapping"))
		kept = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!strcmp(flaw, "descriptor"))
		open("/dev/null", O_RDONLY);
	if (!strcmp(flaw, "thread"))
		pthread_create(&thread, NULL, do_nothing, NULL);
	wrote(!strcmp(flaw, "loss"));
	errno = strcmp(flaw, "errno") ? EDOM : ENOMEM;
	return 0;
}

static const struct step {
	const char *name;
	int (*take)(void);
} steps[] = {
	{ "init", init },
	{ "ticks", ticks },
	{ "stacks", stacks },
	{ "spans", spans },
	{ "create", create },
	{ "dynamic", dynamic },
	{ "delete", delete },
	{ "runtime", runtime },
	{ "listen", start_listening },
	{ "read", read_all },
	{ "fork", fork_child },
	{ "pause", pause_for_test },
	{ "spin", spin },
	{ "flawed", flawed },
	{ "flush", ringtrace_flush },
	{ "snapshot", ringtrace_snapshot },
	{ "shutdown", ringtrace_shutdown },
};

static void take(const struct step *step)
{
	sigset_t blocked;
	int err;

	errno = EDOM;
	err = step->take();
	expect(errno, EDOM, step->name, __LINE__);
	pthread_sigmask(SIG_SETMASK, NULL, &blocked);
	EXPECT(sigisemptyset(&blocked), true);
	if (err)
		printf("failed %s %d\n", step->name, -err);
}

int main(int argc, char **argv)
{
	static char buffer[BUFSIZ];

	setvbuf(stdout, buffer, _IOLBF, sizeof(buffer));
	ringtrace_set_log(on_log, NULL);
	for (int i = 1; i < argc; i++)
		for (size_t j = 0; j < sizeof(steps) / sizeof(*steps); j++)
			if (!strcmp(argv[i], steps[j].name))
				take(&steps[j]);
	printf("wrote %u\n", written);
	return 0;
}
