/* SPDX-License-Identifier: MIT */
/* A trace's events with their meaning: the names in force, and which events are CPU samples. */
#pragma once

#include "user/analysis/names.h"

struct rt_trace {
	struct nt_reader *reader;
	struct rt_names names;
	bool sample;	  /* the event just given is the one that counts for a CPU sample */
	uint64_t blocked; /* in ns, if it is a cswitch event */
	uint64_t events;
	uint64_t samples;
	int error; /* from the names; it ended the reading */

	struct nt_buffer roles; /* by schema */
	bool native;		/* a Universal provider has been seen */
	struct {
		bool unpaired;
		uint64_t tid;
		int64_t time;
	} last_cpu;
};

/* 0 or -ENOMEM. The reader's status may still be NT_REFUSED. */
int rt_trace_open(struct rt_trace *trace, const struct nt_source *source);
void rt_trace_close(struct rt_trace *trace);

/* As nt_reader_next(). */
const struct nt_read_event *rt_trace_next(struct rt_trace *trace);

/* The schema's name, or else one made of its id in @spare. */
const char *rt_event_name(const struct nt_read_schema *schema, char spare[32]);
