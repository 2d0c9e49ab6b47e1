/* SPDX-License-Identifier: MIT */
/* A counter, as its declarations share it and as sessions watch it. Under the events' lock. */
#pragma once

#include "user/include/ringtrace.h"

/* A total of CPU time, shown as a gauge: its share of each interval. */
#define RT_KIND_SHARE (RINGTRACE_KIND_GAUGE + 1)

struct rt_watch {
	uint16_t schema; /* its id; 0 unless the session wants this counter */
	uint32_t interval_ms;
	uint64_t due;
	uint64_t time, total; /* at the last report */
};

/* Never freed, so neither an update nor a report can outlive it. */
struct rt_counter {
	struct rt_counter *next;
	struct rt_counter *next_in_list; /* of those whose names hash alike */
	const char *provider, *name, *title, *unit;
	uint32_t kind;
	uint32_t declarations; /* that are loaded */
	uint64_t unloaded;     /* when the last of them went */
	uint64_t *cells;       /* a declared sum's */
	double value;	       /* a declared gauge's */
	/* A built-in one has one of these. A gauge that is NaN is not reported. */
	uint64_t (*total)(void);
	double (*gauge)(void);
	struct rt_watch watches[RINGTRACE_MAX_SESSIONS];
};

/* The declared ones, and then the built-in ones. */
extern struct rt_counter *rt_counters;
extern struct rt_counter rt_built_in_counters[];

uint64_t rt_counter_total(const struct rt_counter *counter);
double rt_counter_gauge(const struct rt_counter *counter);
/* Lets the open sessions that want a new counter have it. */
void rt_counter_offer(struct rt_counter *counter);

/* The CPUs that the program may use. */
unsigned rt_counter_cpus(void);

#define RT_COUNTER_PAYLOAD 2048

/* The id of the counter's event in a slot's ring set. */
uint16_t rt_counter_publish(const struct rt_counter *counter, unsigned slot);
/* Returns the size of that event's payload. */
size_t rt_counter_pack(uint8_t out[RT_COUNTER_PAYLOAD], const struct rt_counter *counter,
		       double value, uint64_t elapsed_ns, uint32_t interval_ms);
