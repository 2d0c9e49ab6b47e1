// SPDX-License-Identifier: MIT
/*
 * For ThreadSanitizer: threads use every part of the library at once, while sessions come and go.
 * The test is a client meanwhile, until it hangs up. With an argument, the program itself races.
 */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <pthread.h>
#include <ringtrace.h>
#include <ringtrace_reader.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/programs/expect.h"

#define ROUNDS 6
#define FLOODERS 3
#define FLOOD 20000
#define PAUSE_US 2000

RINGTRACE_PROVIDER(test, "Races");
RINGTRACE_EVENT(test, tick, 1, RINGTRACE_INFO, 1, (u32, n), (str, text));
RINGTRACE_EVENT(test, deep, 2, RINGTRACE_INFO | RINGTRACE_STACK, 2, (u32, n));
RINGTRACE_SPAN(test, job, 3, RINGTRACE_INFO, 2, (u32, n));
RINGTRACE_SUM(test, jobs, "Jobs", "");
RINGTRACE_GAUGE(test, load, "Load", "");

#define PROVIDERS "Races:0:5:EventCounterIntervalSec=0.1,Made,Microsoft-Windows-DotNETRuntime"
#define load_of(pointer) __atomic_load_n(pointer, __ATOMIC_RELAXED)
#define store_to(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELAXED)

static bool over;
static struct ringtrace_provider_handle *provider;
static struct ringtrace_event_handle *event;
static unsigned unguarded;

/*
 * Our threads have descriptor tables of their own, so one number is several files. The calls that
 * open and close them go round ThreadSanitizer, straight to libc. faults.mk has the same list.
 */
#define UNWATCHED(name)                                                            \
	long __wrap_##name(long a, long b, long c, long d)                         \
	{                                                                          \
		static long (*real)(long, long, long, long);                       \
                                                                                   \
		if (!load_of(&real))                                               \
			store_to(&real, dlsym(dlopen(LIBC_SO, RTLD_LAZY), #name)); \
		return load_of(&real)(a, b, c, d);                                 \
	}
UNWATCHED(open)
UNWATCHED(close)
UNWATCHED(socket)
UNWATCHED(connect)
UNWATCHED(accept4)
UNWATCHED(eventfd)
UNWATCHED(opendir)
UNWATCHED(closedir)
UNWATCHED(openat)

/* A descriptor orders no threads. At exit ours are not joined, on purpose. */
const char *__tsan_default_options(void)
{
	return "io_sync=0:report_thread_leaks=0:atexit_sleep_ms=0:second_deadlock_stack=1";
}

static bool goes_on(void)
{
	usleep(PAUSE_US);
	return !load_of(&over);
}

static void on_log(void *unused, int level, const char *message)
{
	(void)unused;
	ringtrace_emit(test, tick, level, message);
}

/* One provider's calls never overlap, so this needs no lock. */
static void on_request(void *calls, const struct ringtrace_request *request)
{
	ringtrace_emit(test, tick, ++*(unsigned *)calls, request->provider);
}

static void *write_events(void *unused)
{
	for (uint32_t n = 0; goes_on(); n++) {
		struct ringtrace_value value = { "n", RINGTRACE_TYPE_U32, &n, sizeof(n) };
		ringtrace_scope(test, job, n);

		ringtrace_emit(test, tick, n, "text");
		ringtrace_emit(test, deep, n);
		ringtrace_emit_dynamic(test, "site", RINGTRACE_INFO, 2, (u32, n, n));
		ringtrace_count(test, jobs, 1);
		ringtrace_gauge_add(test, load, 1);
		ringtrace_event_write(load_of(&event), &n, sizeof(n));
		ringtrace_write_dynamic(load_of(&provider), "named", RINGTRACE_INFO, 1, &value, 1);
	}
	return unused;
}

static void *change_providers(void *unused)
{
	struct ringtrace_field field = { "n", RINGTRACE_TYPE_U32 };
	struct ringtrace_event_options made = { sizeof(made), "made", 1, RINGTRACE_INFO, 1,
						&field,	      1 };

	while (goes_on()) {
		unsigned calls = 0;
		struct ringtrace_provider_options options = { sizeof(options), "Made", on_request,
							      &calls };
		struct ringtrace_provider_handle *new_provider;
		struct ringtrace_event_handle *new_event;

		EXPECT(ringtrace_provider_create(&options, &new_provider), 0);
		EXPECT(ringtrace_event_create(new_provider, &made, &new_event), 0);
		store_to(&provider, new_provider);
		store_to(&event, new_event);
		usleep(5 * PAUSE_US);
		EXPECT(ringtrace_provider_delete(new_provider), 0);
	}
	return unused;
}

static void *be_a_runtime(void *unused)
{
	struct ringtrace_code code = { sizeof(code), (void *)4096, 16, "jitted", NULL, NULL, 0 };
	struct ringtrace_heap *heap;

	EXPECT(ringtrace_heap_create(NULL, &heap), 0);
	while (goes_on()) {
		EXPECT(ringtrace_code_load(&code), 0);
		if (ringtrace_heap_wanted(heap) &&
		    !ringtrace_heap_begin(heap, RINGTRACE_HEAP_GRAPH)) {
			ringtrace_heap_object(heap, 8, 1, 24);
			ringtrace_heap_end(heap);
		}
		EXPECT(ringtrace_code_unload(code.start), 0);
	}
	EXPECT(ringtrace_heap_delete(heap), 0);
	return unused;
}

static void *ask_for_things(void *unused)
{
	while (goes_on()) {
		ringtrace_snapshot();
		ringtrace_capture_state(NULL);
		ringtrace_flush();
		ringtrace_set_log(on_log, NULL);
		usleep(5 * PAUSE_US);
	}
	return unused;
}

/* A shutdown may have stopped it first. */
static void stop(struct ringtrace_session *session)
{
	int err = ringtrace_session_stop(session, NULL);

	EXPECT(err == -ESRCH ? 0 : err, 0);
}

static void *start_and_stop(void *options)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct ringtrace_session *session;

		EXPECT(ringtrace_session_start(options, &session), 0);
		usleep(round * 15 * PAUSE_US);
		stop(session);
	}
	return NULL;
}

static void *listen_to_self(void *options)
{
	for (int round = 0; round < ROUNDS; round++) {
		const struct ringtrace_reader_event *heard;
		struct ringtrace_listener *listener;
		struct ringtrace_session *session;
		struct ringtrace_reader *reader;
		int result;

		EXPECT(ringtrace_listener_start(options, &listener, &session), 0);
		EXPECT(ringtrace_reader_open_listener(&reader, listener, NULL), 0);
		for (int n = 0; (result = ringtrace_reader_next(reader, &heard)) > 0; n++)
			if (n == 100)
				stop(session);
		EXPECT(result, 0);
		ringtrace_reader_close(reader);
	}
	return NULL;
}

static void *flood(void *racing)
{
	for (uint32_t n = 0; n < FLOOD; n++)
		ringtrace_emit(test, tick, n, "enough text for the rings to go round many times");
	if (racing)
		unguarded++;
	return NULL;
}

static void fill_rings(enum ringtrace_on_full on_full, void *racing)
{
	struct ringtrace_options options = { sizeof(options), "flood.nettrace", "Races:1",
					     .buffer_mb = 1 + sysconf(_SC_NPROCESSORS_CONF) / 8,
					     .on_full = on_full };
	struct ringtrace_stats stats = { .size = sizeof(stats) };
	struct ringtrace_session *session;
	pthread_t threads[FLOODERS];

	EXPECT(ringtrace_session_start(&options, &session), 0);
	for (int i = 0; i < FLOODERS; i++)
		EXPECT(pthread_create(&threads[i], NULL, flood, racing), 0);
	for (int i = 0; i < FLOODERS; i++)
		pthread_join(threads[i], NULL);
	EXPECT(ringtrace_session_stop(session, &stats), 0);
	EXPECT(stats.events + stats.lost, FLOODERS * FLOOD);
}

#define OPTIONS(...)                                                                  \
	&(struct ringtrace_options)                                                   \
	{                                                                             \
		sizeof(struct ringtrace_options), .providers = PROVIDERS, __VA_ARGS__ \
	}

static void live_through_sessions(void)
{
	struct {
		void *(*run)(void *);
		struct ringtrace_options *options; /* NULL if it runs until the others are done */
		pthread_t thread;
	} all[] = {
		{ start_and_stop, OPTIONS(.output = "file.nettrace", .ring_dir = "rings"), 0 },
		{ start_and_stop, OPTIONS(.output = "series.nettrace", .rotate_ms = 100), 0 },
		{ start_and_stop, OPTIONS(.output = "flight.nettrace", .flight_ms = 1000), 0 },
		{ start_and_stop, OPTIONS(.output = "brief.nettrace", .duration_ms = 40), 0 },
		{ listen_to_self, OPTIONS(), 0 },
		{ write_events, NULL, 0 },
		{ write_events, NULL, 0 },
		{ change_providers, NULL, 0 },
		{ be_a_runtime, NULL, 0 },
		{ ask_for_things, NULL, 0 },
	};

	EXPECT(ringtrace_init(OPTIONS(.output = "main.nettrace", .flight_ms = 1000)), 0);
	for (size_t i = 0; i < sizeof(all) / sizeof(*all); i++)
		EXPECT(pthread_create(&all[i].thread, NULL, all[i].run, all[i].options), 0);
	puts("ready");
	fflush(stdout);
	getchar();
	EXPECT(ringtrace_shutdown(), 0);
	EXPECT(ringtrace_init(OPTIONS(.output = "last.nettrace")), 0);
	for (size_t i = 0; i < sizeof(all) / sizeof(*all); i++) {
		store_to(&over, !all[i].options);
		pthread_join(all[i].thread, NULL);
	}
}

int main(int argc, char **argv)
{
	fill_rings(RINGTRACE_ON_FULL_DROP, argv[1]);
	if (argc > 1)
		return 0;
	fill_rings(RINGTRACE_ON_FULL_WAIT, NULL);
	live_through_sessions();
	return 0;
}
