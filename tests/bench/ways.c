// SPDX-License-Identifier: MIT
/*
 * ways off|first|later|both: times each way of writing beside the floor, with no session, in the
 * first, in a later one, or in two at once. It is compiled as C and as C++.
 */
#include <ringtrace.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ring/clock.h"
#include "tests/bench/timing.h"

#define TURNS 20000
#define ROUNDS 21
#define LOOP for (uint32_t i = 0; i < TURNS; i++)
#define FIELDS 16

RINGTRACE_PROVIDER(bench, "Bench");
RINGTRACE_EVENT(bench, pair, 1, RINGTRACE_INFO, 0x1, (u64, id), (u32, value));
RINGTRACE_EVENT(bench, get, 2, RINGTRACE_INFO, 0x1, (u32, status), (str, path), (u32, size));
RINGTRACE_SPAN(bench, work, 10, RINGTRACE_INFO, 0x1);
RINGTRACE_SPAN(bench, request, 12, RINGTRACE_INFO, 0x1, (str, path));
RINGTRACE_SUM(bench, sum, NULL, NULL);
RINGTRACE_GAUGE(bench, gauge, NULL, NULL);

static const char *volatile path = "/api/v2/orders/4711/items";
static struct ringtrace_provider_handle *provider;
static struct ringtrace_event_handle *made_pair, *made_text;

static void bare(void)
{
	static volatile uint64_t records[TURNS][4];

	LOOP
	{
		records[i][0] = 1;
		records[i][1] = ring_counter();
		records[i][2] = records[i][3] = i;
	}
}

static void event(void)
{
	LOOP ringtrace_emit(bench, pair, i, i * 3);
}

static void text(void)
{
	LOOP ringtrace_emit(bench, get, 200, path, i);
}

static void dynamic(void)
{
	LOOP ringtrace_emit_dynamic(bench, "site", RINGTRACE_INFO, 0x1, (u64, id, i),
				    (u32, value, i));
}

static void related(void)
{
	struct ringtrace_activity other;

	ringtrace_activity_create(&other);
	LOOP ringtrace_emit_related(&other, bench, pair, i, i * 3);
}

static void span(void)
{
	LOOP
	{
#ifdef __cplusplus
		ringtrace::span one;

		ringtrace_span_start(&one, bench, work);
#else
		ringtrace_scope(bench, work);
#endif
	}
}

static void span_with_text(void)
{
	LOOP
	{
		ringtrace_scope(bench, request, path);
	}
}

static void remote_span(void)
{
	struct ringtrace_context caller;

	CHECK(ringtrace_context_parse(&caller,
				      "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"));
	LOOP
	{
		ringtrace_scope_from(&caller, bench, work);
	}
}

static void named_span(void)
{
	struct ringtrace_span one;

	LOOP CHECK(ringtrace_span_start_named(&one, NULL, path) || ringtrace_span_stop(&one));
}

static void created(void)
{
	LOOP
	{
		uint32_t payload[] = { i, 0, i * 3 };

		CHECK(ringtrace_event_write(made_pair, payload, sizeof(payload)));
	}
}

static void created_text(void)
{
	LOOP
	{
		struct iovec pieces[] = { { &i, sizeof(i) },
					  { (char *)path, strlen(path) + 1 },
					  { &i, sizeof(i) } };

		CHECK(ringtrace_event_writev(made_text, pieces, 3));
	}
}

static void write_named(size_t count)
{
	static char names[FIELDS][16];
	struct ringtrace_value values[FIELDS];
	uint32_t value = 0;

	for (size_t i = 0; i < count; i++) {
		snprintf(names[i], sizeof(*names), "field_%u", (uint8_t)i);
		values[i].name = names[i];
		values[i].type = RINGTRACE_TYPE_U32;
		values[i].data = &value;
		values[i].size = sizeof(value);
	}
	for (; value < TURNS; value++)
		CHECK(ringtrace_write_dynamic(provider, "checkout", RINGTRACE_INFO, 0x1, values,
					      count));
}

static void named(void)
{
	write_named(2);
}

static void named_wide(void)
{
	write_named(FIELDS);
}

static void sum(void)
{
	LOOP ringtrace_count(bench, sum, 1);
}

static void gauge_set(void)
{
	LOOP ringtrace_gauge_set(bench, gauge, i);
}

static void gauge_add(void)
{
	LOOP ringtrace_gauge_add(bench, gauge, 1);
}

static const struct way {
	const char *name;
	void (*run)(void);
	bool in_span;
} ways[] = {
	{ "floor", bare, false },
	{ "event", event, false },
	{ "event in a span", event, true },
	{ "dynamic event", dynamic, false },
	{ "event with a related id", related, true },
	{ "event with text", text, false },
	{ "event with text in a span", text, true },
	{ "span", span, false },
	{ "nested span", span, true },
	{ "span of a remote parent", remote_span, false },
	{ "span with text", span_with_text, false },
	{ "span named at run time", named_span, false },
	{ "event defined at run time", created, false },
	{ "event defined at run time, with text", created_text, false },
	{ "event named at each call", named, false },
	{ "event named at each call, 16 fields", named_wide, false },
	{ "sum", sum, false },
	{ "gauge set", gauge_set, false },
	{ "gauge added to", gauge_add, false },
};

#define WAYS (sizeof(ways) / sizeof(*ways))

static void create(const char *name, uint32_t id, const struct ringtrace_field *fields,
		   size_t count, struct ringtrace_event_handle **handle)
{
	struct ringtrace_event_options options = { sizeof(options), name, id, RINGTRACE_INFO, 0x1,
						   fields,	    count };

	CHECK(ringtrace_event_create(provider, &options, handle));
}

static void create_events(void)
{
	const struct ringtrace_provider_options options = { sizeof(options), "Made", NULL, NULL };
	const struct ringtrace_field fields[] = { { "id", RINGTRACE_TYPE_U64 },
						  { "status", RINGTRACE_TYPE_U32 },
						  { "path", RINGTRACE_TYPE_STR },
						  { "size", RINGTRACE_TYPE_U32 } };

	CHECK(ringtrace_provider_create(&options, &provider));
	create("pair", 1, fields, 2, &made_pair);
	create("get", 2, fields + 1, 3, &made_text);
}

static double time_way(const struct way *way)
{
	struct ringtrace_span around;
	double began;

	if (way->in_span)
		ringtrace_span_start(&around, bench, work);
	began = cpu_ns(CLOCK_THREAD_CPUTIME_ID);
	way->run();
	began = cpu_ns(CLOCK_THREAD_CPUTIME_ID) - began;
	if (way->in_span)
		ringtrace_span_stop(&around);
	return began / TURNS;
}

static int by_size(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* The ways take turns, so that all meet the same neighbours. The flusher empties the ring between.
 */
static void time_all(void)
{
	static double times[WAYS][ROUNDS];
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	for (size_t round = 0; round < ROUNDS; round++) {
		for (size_t way = 0; way < WAYS; way++) {
			times[way][round] = time_way(&ways[way]);
			ringtrace_flush();
		}
	}
	for (size_t way = 0; way < WAYS; way++) {
		qsort(times[way], ROUNDS, sizeof(double), by_size);
		tell(ways[way].name, times[way][ROUNDS / 2]);
	}
}

static struct ringtrace_session *start(const char *output)
{
	struct ringtrace_options options;
	struct ringtrace_session *session;

	memset(&options, 0, sizeof(options));
	options.size = sizeof(options);
	options.output = output;
	CHECK(ringtrace_session_start(&options, &session));
	return session;
}

int main(int argc, char **argv)
{
	struct ringtrace_stats stats = { sizeof(stats), 0, 0, 0, 0 };
	struct ringtrace_session *session = NULL, *first = NULL;

	CHECK(argc != 2 || ringtrace_init(NULL));
	create_events();
	if (!strcmp(argv[1], "later") || !strcmp(argv[1], "both"))
		first = start("other.nettrace");
	if (strcmp(argv[1], "off") != 0)
		session = start("bench.nettrace");
	if (!strcmp(argv[1], "later"))
		CHECK(ringtrace_session_stop(first, NULL));
	time_all();
	if (session)
		CHECK(ringtrace_session_stop(session, &stats));
	tell("written", (double)(stats.events + stats.lost));
	tell("lost", (double)stats.lost);
	return 0;
}
