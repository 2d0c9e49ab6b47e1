// SPDX-License-Identifier: MIT
/* defining COUNT: makes so many of each thing, and times one of them in ns. */
#include <ringtrace.h>
#include <stdlib.h>

#include "tests/bench/timing.h"

#define TIME(what, each)                                                        \
	do {                                                                    \
		double began = cpu_ns(CLOCK_PROCESS_CPUTIME_ID);                \
                                                                                \
		each;                                                           \
		tell(what, (cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - began) / count); \
	} while (0)
#define EACH for (int i = 0; i < count; i++)

RINGTRACE_PROVIDER(bench, "Bench");

static const struct ringtrace_field fields[] = { { "id", RINGTRACE_TYPE_U64 },
						 { "path", RINGTRACE_TYPE_STR },
						 { 0 } };

static struct thing {
	char name[32];
	struct ringtrace_provider_handle *provider;
	struct ringtrace_event_handle *made;
	struct ringtrace_declaration declaration;
	struct ringtrace_event declared;
	struct ringtrace_counter_declaration counter_declaration;
	struct ringtrace_counter counter;
} * things;

/* As the constructors of RINGTRACE_EVENT and RINGTRACE_SUM do, once in each file that sees one. */
static void declare_event(struct thing *thing, int id)
{
	thing->declaration = (struct ringtrace_declaration){ sizeof(thing->declaration),
							     &ringtrace_bench_3_provider,
							     thing->name,
							     id,
							     4,
							     0x1,
							     fields };
	ringtrace_register_(&thing->declared, &thing->declaration);
}

static void declare_counter(struct thing *thing)
{
	thing->counter_declaration =
		(struct ringtrace_counter_declaration){ .size = sizeof(thing->counter_declaration),
							.provider = &ringtrace_bench_3_provider,
							.name = thing->name,
							.kind = RINGTRACE_KIND_SUM };
	ringtrace_register_counter_(&thing->counter, &thing->counter_declaration);
}

static void create_provider(struct thing *thing)
{
	struct ringtrace_provider_options options = { sizeof(options), .name = thing->name };

	CHECK(ringtrace_provider_create(&options, &thing->provider));
}

static void create_event(struct thing *thing, int id)
{
	struct ringtrace_event_options options = { sizeof(options), "made", id, 4, 0x1, fields, 2 };

	CHECK(ringtrace_event_create(thing->provider, &options, &thing->made));
}

static void run_session(const char *providers)
{
	struct ringtrace_options options = { sizeof(options), "bench.nettrace",
					     .providers = providers };
	struct ringtrace_session *session;

	CHECK(ringtrace_session_start(&options, &session) || ringtrace_session_stop(session, NULL));
}

int main(int argc, char **argv)
{
	int count = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;

	things = count ? calloc(count, sizeof(*things)) : NULL;
	CHECK(!things || ringtrace_init(NULL));
	EACH snprintf(things[i].name, sizeof(things[i].name), "Acme-Shop-Part%d", i);
	run_session("None");
	TIME("declare an event", EACH declare_event(&things[i], i));
	TIME("a session, for each event", run_session("Acme-*,Bench"));
	TIME("declare a counter", EACH declare_counter(&things[i]));
	TIME("a report, for each counter", run_session("Bench:0x80:1:EventCounterIntervalSec=1"));
	TIME("create a provider", EACH create_provider(&things[i]));
	TIME("create an event", EACH create_event(&things[i], i));
	TIME("delete a provider", EACH CHECK(ringtrace_provider_delete(things[i].provider)));
	return 0;
}
