// SPDX-License-Identifier: MIT
/* The in-process listener. The argument names the scene. */
#include <errno.h>
#include <pthread.h>
#include <ringtrace.h>
#include <ringtrace_reader.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/expect.h"
#include "tests/programs/scenes.h"

#define THREADS 4
#define EACH 50000
#define LONG_MS 60000

RINGTRACE_PROVIDER(heard, "Test-Heard");
RINGTRACE_PROVIDER(unheard, "Test-Unheard");
RINGTRACE_EVENT(heard, tick, 1, RINGTRACE_INFO, 0x1, (u32, thread), (u32, n));
RINGTRACE_EVENT(heard, bulk, 2, RINGTRACE_INFO, 0x1, (bytes, data));
RINGTRACE_EVENT(heard, detail, 3, RINGTRACE_VERBOSE, 0x1);
RINGTRACE_EVENT(unheard, other, 1, RINGTRACE_INFO, 0x1);

static struct ringtrace_options options = { .size = sizeof(options),
					    .providers = "Test-Heard:1:4" };
static struct ringtrace_session *session;
static struct ringtrace_reader *reader;
static const struct ringtrace_reader_event *event;

static void listen_now(void)
{
	struct ringtrace_listener *listener;

	EXPECT(ringtrace_listener_start(&options, &listener, &session), 0);
	EXPECT(ringtrace_reader_open_listener(&reader, listener, NULL), 0);
}

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void print_value(void *context, const struct ringtrace_reader_value *value)
{
	if (value->kind == RINGTRACE_READER_TEXT)
		fprintf(context, " %s=%s", value->name, value->text);
	else
		fprintf(context, " %s=%lu", value->name, value->u);
}

static void print_next(int timeout_ms)
{
	EXPECT(ringtrace_reader_wait(reader, &event, timeout_ms), 1);
	EXPECT(event->tid, gettid());
	printf("%s/%s", event->provider, event->name);
	EXPECT(ringtrace_reader_fields(reader, print_value, stdout), 0);
	puts("");
}

static void decode(void)
{
	long start;

	listen_now();
	EXPECT(ringtrace_reader_wait(reader, &event, 0), -ETIMEDOUT);
	start = now_ms();
	EXPECT(ringtrace_reader_wait(reader, &event, 30), -ETIMEDOUT);
	EXPECT(now_ms() - start >= 30 && !event, true);

	ringtrace_emit(unheard, other);
	ringtrace_emit(heard, detail);
	ringtrace_emit(heard, tick, 1, 2);
	print_next(LONG_MS);
	ringtrace_emit_dynamic(heard, "greet", RINGTRACE_INFO, 0x1, (str, who, "Zoë"));
	EXPECT(ringtrace_flush(), 0);
	print_next(0);
	EXPECT(ringtrace_reader_wait(reader, &event, 0), -ETIMEDOUT);

	ringtrace_emit(heard, tick, 3, 4);
	EXPECT(ringtrace_session_stop(session, NULL), 0);
	print_next(0);
	EXPECT(ringtrace_reader_wait(reader, &event, 0), 0);
	EXPECT(ringtrace_reader_get_status(reader)->complete, true);
	ringtrace_reader_close(reader);
}

static void *tick(void *thread)
{
	for (uint32_t n = 0; n < EACH; n++)
		ringtrace_emit(heard, tick, (uintptr_t)thread, n);
	return NULL;
}

static void order(void)
{
	uint32_t next[THREADS] = { 0 }, fields[2];
	pthread_t threads[THREADS];
	int64_t time = 0;

	options.buffer_mb = 1;
	options.on_full = RINGTRACE_ON_FULL_WAIT;
	options.wait_ms = LONG_MS;
	listen_now();
	for (uintptr_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, tick, (void *)i);
	for (int i = 0; i < THREADS * EACH; i++, time = event->time_ns) {
		EXPECT(ringtrace_reader_wait(reader, &event, LONG_MS), 1);
		memcpy(fields, event->payload, sizeof(fields));
		EXPECT(fields[1], next[fields[0]]++);
		EXPECT(event->time_ns >= time, true);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	EXPECT(ringtrace_reader_get_status(reader)->lost, 0);
	ringtrace_reader_close(reader);
	EXPECT(ringtrace_enabled(heard, tick), false);
}

/* 100 MB, at a pace that a flusher with somewhere to put them would keep up with. */
static long flood(void)
{
	static const char data[10000];
	long count = 0;

	options.buffer_mb = 2;
	listen_now();
	for (; count < 10000; count++) {
		ringtrace_emit(heard, bulk, data, sizeof(data));
		if (count % 20 == 0)
			EXPECT(ringtrace_flush(), 0);
	}
	return count;
}

static long pull_until(int result, int timeout_ms)
{
	long count = 0;
	int got;

	while ((got = ringtrace_reader_wait(reader, &event, timeout_ms)) == 1)
		count++;
	EXPECT(got, result);
	return count;
}

static void neglect(void)
{
	struct ringtrace_stats stats = { .size = sizeof(stats) };
	long emitted = flood(), kept;

	EXPECT(ringtrace_session_stop(session, &stats), 0);
	kept = pull_until(0, 0);
	EXPECT(kept > 100 && kept < 400, true);
	EXPECT(ringtrace_reader_get_status(reader)->lost, emitted - kept);
	EXPECT(stats.lost, emitted - kept);
	EXPECT(stats.events, kept);
	ringtrace_reader_close(reader);
}

static void catch_up(void)
{
	long emitted = flood(), kept = 0;

	while (kept + (long)ringtrace_reader_get_status(reader)->lost < emitted)
		kept += pull_until(-ETIMEDOUT, 10);
	ringtrace_emit(heard, tick, 5, 6);
	print_next(LONG_MS);
	ringtrace_reader_close(reader);
}

static void exit_when_full(void)
{
	flood();
}

static long pulled;

static void *pull(void *unused)
{
	int got;

	while ((got = ringtrace_reader_next(reader, &event)) == 1)
		__atomic_fetch_add(&pulled, 1, __ATOMIC_RELAXED);
	EXPECT(got, 0);
	return unused;
}

static void be_heard(void)
{
	long before = __atomic_load_n(&pulled, __ATOMIC_RELAXED);

	ringtrace_emit(heard, tick, 0, 0);
	while (__atomic_load_n(&pulled, __ATOMIC_RELAXED) == before)
		usleep(1000);
}

static pthread_t start_puller(void)
{
	pthread_t thread;

	listen_now();
	pthread_create(&thread, NULL, pull, NULL);
	be_heard();
	return thread;
}

static void stop(void)
{
	pthread_t thread = start_puller();

	EXPECT(ringtrace_session_stop(session, NULL), 0);
	pthread_join(thread, NULL);
	ringtrace_reader_close(reader);

	thread = start_puller();
	EXPECT(ringtrace_shutdown(), 0);
	pthread_join(thread, NULL);
	ringtrace_reader_close(reader);

	options.duration_ms = 20;
	listen_now();
	pull(NULL);
	ringtrace_reader_close(reader);
}

static void exit_meanwhile(void)
{
	pthread_detach(start_puller());
}

static void fork_meanwhile(void)
{
	pthread_t thread = start_puller();
	int status;

	if (!fork()) {
		EXPECT(ringtrace_enabled(heard, tick), false);
		EXPECT(ringtrace_reader_next(reader, &event), -ESRCH);
		ringtrace_reader_close(reader);
		decode();
		exit(0);
	}
	wait(&status);
	EXPECT(status, 0);
	be_heard();
	EXPECT(ringtrace_session_stop(session, NULL), 0);
	pthread_join(thread, NULL);
	EXPECT(pulled, 2);
}

static __attribute__((noinline)) void stack(void)
{
	const char *function;

	options.providers = "Test-Heard:::stacks=1";
	listen_now();
	ringtrace_emit(heard, detail);
	do
		EXPECT(ringtrace_reader_wait(reader, &event, LONG_MS), 1);
	while (strcmp(event->provider, "Test-Heard") != 0);
	EXPECT(ringtrace_reader_frame(reader, 0, &function, NULL), 0);
	puts(function);
	ringtrace_reader_close(reader);
}

static void misuse(void)
{
	struct ringtrace_listener *listener;

	EXPECT(ringtrace_listener_start(NULL, NULL, NULL), -EINVAL);
	options.output = "file";
	EXPECT(ringtrace_listener_start(&options, &listener, &session), -EINVAL);
	EXPECT(listener || session, false);
	EXPECT(ringtrace_reader_open_listener(&reader, NULL, NULL), -EINVAL);
	options = (struct ringtrace_options){ .size = sizeof(options), .flight_ms = 1000 };
	EXPECT(ringtrace_listener_start(&options, &listener, NULL), -EINVAL);
	/* More than there are sessions, so each failure must give its own back. */
	for (int i = 0; i <= RINGTRACE_MAX_SESSIONS; i++) {
		EXPECT(ringtrace_listener_start(NULL, &listener, NULL), 0);
		EXPECT(ringtrace_enabled(unheard, other), true);
		EXPECT(ringtrace_reader_open_listener(NULL, listener, NULL), -EINVAL);
	}
	EXPECT(ringtrace_enabled(unheard, other), false);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { { "decode", decode },
					       { "order", order },
					       { "neglect", neglect },
					       { "catch-up", catch_up },
					       { "exit-full", exit_when_full },
					       { "stop", stop },
					       { "exit", exit_meanwhile },
					       { "fork", fork_meanwhile },
					       { "stack", stack },
					       { "misuse", misuse },
					       { 0 } };

	EXPECT(ringtrace_init(NULL), 0);
	play(scenes, argc == 2 ? argv[1] : NULL);
	return 0;
}
