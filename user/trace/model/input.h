/* SPDX-License-Identifier: MIT */
/* One file or pipe of a trace, and what its events mean. */
#pragma once

#include "user/base/pqueue.h"
#include "user/trace/reader/names.h"

/* Its place in a stream, for segments.h. */
struct rt_input_segment {
	const char *stream;
	uint64_t number, before;
	bool repeated, first;
	bool overlapped; /* the next input has its last moment too */
	const struct rt_input *next;
	uint64_t missing, missing_events; /* up to @next */
	bool orphaned;	      /* it is the first, as its collector never got the earlier ones */
	uint64_t lost_before; /* their events, once they are counted */
};

/* What follows from an event's schema. */
struct rt_schema_note {
	uint32_t kind, period;
	uint8_t role;
	bool taken; /* by the filter */
};

struct rt_gap {
	int64_t time;
	uint64_t count;
};

struct rt_input {
	char *name;		      /* its path, or "standard input" */
	uint32_t index;		      /* in the order of adding */
	uint32_t machine;	      /* inputs on one clock share it, and so share their pids */
	int64_t offset;		      /* of its start from the trace's, in ns */
	uint64_t size;		      /* of a regular file, else 0 */
	struct nt_read_header header; /* a copy that outlasts the reader */
	struct nt_read_status status; /* as of its closing; NT_READING if its end was not needed */
	struct rt_names names;	      /* while it is open */
	struct nt_reader *reader;     /* NULL while it is closed */
	const struct nt_read_event *event; /* its oldest, which waits its turn */
	struct rt_input_segment segment;

	bool piped;  /* it is standard input */
	bool listed; /* its name was in its folder a moment ago */
	struct rt_source *source;
	const struct rt_trace *trace;  /* once its events are due */
	struct nt_range wanted;	       /* by the trace's filter, on its own clock */
	struct nt_range range;	       /* the part of that which no other snapshot has */
	rt_vector(struct rt_gap) gaps; /* loss that the events have not come to */
	int64_t first_gap;
	rt_vector(struct rt_schema_note) notes; /* by schema */
	struct nt_key *keys;			/* of @header, and then their texts */
	uint32_t period;			/* of its CPU samples in ns, or 0; see period.h */
	bool native;				/* a Universal provider has been seen */
	struct {
		bool unpaired;
		uint64_t tid;
		int64_t time;
	} last_cpu;
};

/* "-" is standard input. NULL if memory ran out. */
struct rt_input *rt_input_new(const char *path);
/* A closed copy, for a pass of its own; free it first. A pipe is copied to a file. 0 or -errno. */
int rt_input_again(const struct rt_input *input, struct rt_input **again);
/* Takes NULL too. */
void rt_input_free(struct rt_input *input);

/*
 * Reads the header. If it returns false, @status says why. A collector compresses each segment as
 * it ends, so a file that was there before and has gone is looked for as NAME.zst.
 */
bool rt_input_open(struct rt_input *input);
void rt_input_close(struct rt_input *input);
/* Closes it, as one that cannot be read because @what failed with @error. Returns false. */
bool rt_input_refuse(struct rt_input *input, const char *what, int error);

/* Whether its current event precedes what the trace's filter takes. */
static inline bool rt_input_is_early(const struct rt_input *input)
{
	return input->event->time < input->wanted.from;
}

/* How many events were lost within @range up to @time, and were not taken before. */
uint64_t rt_input_take_loss(struct rt_input *input, int64_t time);
/* A header key's value, or NULL. */
#define rt_input_key(input, name) nt_header_key(&(input)->header, name)
