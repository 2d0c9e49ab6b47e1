/* SPDX-License-Identifier: MIT */
/*
 * Any number of inputs as one filtered stream in time order, with each event's meaning. Times
 * count from the start of the earliest input. An input is open only while its events are due.
 *
 * This is the base of the model that every view asks: stacks.h names an event's stack, profile.h
 * weighs samples, and spans.h joins starts to stops. Every filter is applied here, and in no view.
 *
 * Zero a trace, set @filter, add the inputs, then call rt_trace_next() until it gives NULL.
 */
#pragma once

#include <errno.h>

#include "user/base/numbers.h"
#include "user/base/system.h"
#include "user/trace/model/hooked.h"
#include "user/trace/model/input.h"
#include "user/trace/model/pauses.h"

#define RT_TRACE_MAX_TABLE_BYTES ((size_t)1 << 30)

/* rt_dict_intern() for what grows with a trace: -E2BIG past that size. */
static inline int rt_trace_intern(struct rt_dict *table, const void *key, size_t size)
{
	if (table->bytes.size + table->entries.size > RT_TRACE_MAX_TABLE_BYTES)
		return -E2BIG;
	return rt_dict_intern(table, key, size);
}

/* A zeroed one takes everything. */
struct rt_filter {
	int64_t from, to;	       /* [from, to) in ns; 0 sets no bound */
	bool from_is_date, to_is_date; /* from rt_trace_bound_at() */
	const uint64_t *pids, *tids;
	size_t pid_count, tid_count;
	const char *providers; /* for rt_providers_take_id() */
	const char *spans;     /* a list of patterns; takes effect with rt_span_filter_open() */
	int64_t slower_than;   /* only those of @spans that took more ns */
	bool no_waiting;       /* of .NET's own samples, only those in managed code count */
	bool no_inline;	       /* a frame is only the function that was called; it drops no event */
};

static inline bool rt_filter_is_set(const struct rt_filter *filter)
{
	return filter->from || filter->to || filter->pid_count || filter->tid_count ||
	       filter->providers || filter->spans;
}

/* The events of one provider and name, whatever their layout or input. */
struct rt_event_kind {
	const char *provider;
	const char *name; /* never empty */
	uint64_t count;	  /* so far */
	bool machinery;	  /* see rt_event_is_machinery() */
};

/* What an event is to the model. */
enum rt_role {
	RT_ROLE_PLAIN = 1, /* 0 is for notes that are yet to be made */
	RT_ROLE_SYSTEM,
	RT_ROLE_CPU,
	RT_ROLE_CSWITCH,
	RT_ROLE_THREAD_SAMPLE,
	RT_ROLE_HEAP_BEGIN,
	RT_ROLE_ALLOC,
	RT_ROLE_FREE,
	RT_ROLE_THROW, /* or a rethrow */
	RT_ROLE_PAUSE, /* the start or the end of one of .NET's */
};

/* An open input, and the time of its next event on the trace's clock. */
struct rt_due_input {
	int64_t time;
	struct rt_input *input;
};

struct rt_trace {
	/* The caller's to set before the first event. */
	struct rt_filter filter;
	bool with_names; /* give the rows that hold names even if the filter refuses them */
	bool unnamed;	 /* no names are needed, so none are learned */
	bool timed; /* CPU samples' weights matter as time, and not only as shares of one input */
	bool may_spool; /* a pipe may be read to its end first, for lines that come late; as with
			   @timed */
	bool in_turn;	/* one input after another: time may go back, but only one is ever open */
	bool listed; /* the paths being added come from a folder's listing; see rt_input_open() */
	/* If set, called before each read of an input, which may block. */
	void (*before_read)(const struct rt_trace *trace, const struct rt_input *input);

	/* Of the event just given. Its schema lives as long as @input is open. */
	struct rt_input *input; /* whose names apply */
	uint32_t kind;		/* for rt_trace_kind() */
	uint32_t period;	/* in ns, if it is the row that counts for a CPU sample */
	bool only_names;	/* it is given for @with_names alone, and is not counted */
	uint64_t blocked;	/* in ns, if it is a cswitch event */
	enum rt_role role;

	/* So far. */
	uint64_t events;
	uint64_t samples;
	uint64_t lost;	    /* rises at the first event after a loss, and at the end */
	int64_t end;	    /* the latest event's time */
	bool waits_sampled; /* .NET's samples were among them, which are of waiting threads too */
	int error;	    /* -ENOMEM, or -E2BIG past a limit; it ended the reading */
	struct rt_pauses pauses;
	struct rt_held held; /* empty unless a live profile is being taken */

	struct rt_input **inputs; /* by their start, once one has been added */
	size_t input_count;
	struct rt_dict kinds; /* @kinds.count of them */

	rt_vector(struct rt_due_input) open; /* a priority queue */
	size_t opened;
	uint64_t lost_taken;
	uint32_t machines;
	rt_vector(struct rt_event_kind) counts; /* by kind; their texts are in @kinds */
	rt_map(uint64_t) pids;
	struct rt_dict taken_pids;
	struct nt_read_event shifted;
	struct rt_span_filter *span_filter;
};

/*
 * Reads the header of @path, which may be "-". If it returns NULL, memory ran out. If the input's
 * status is NT_REFUSED, that says why, and it gives no events.
 */
const struct rt_input *rt_trace_add(struct rt_trace *trace, const char *path);
void rt_trace_close(struct rt_trace *trace);

/* The next event, which holds until the next call; NULL after the last sound one. */
const struct nt_read_event *rt_trace_next(struct rt_trace *trace);

/* The events that were lost since the last call. */
static inline uint64_t rt_trace_take_loss(struct rt_trace *trace)
{
	uint64_t lost = trace->lost - trace->lost_taken;

	trace->lost_taken = trace->lost;
	return lost;
}

/* Its texts hold until the next event. */
struct rt_event_kind rt_trace_kind(const struct rt_trace *trace, uint32_t index);
/* @pid of the current input, or an unused one if another machine's process has that. */
uint64_t rt_trace_pid(struct rt_trace *trace, uint64_t pid);
/*
 * What the filter's times take of @input, on its own clock. A date is placed by the input's own
 * date, so that it takes the same events whichever other inputs there are.
 */
struct nt_range rt_trace_range(const struct rt_trace *trace, const struct rt_input *input);
/* Up to the last event, whether or not the filter takes it. Final once all inputs are read. */
int64_t rt_trace_length(const struct rt_trace *trace);
/* Of the first input that was cut or damaged, or NULL. Final once the events end. */
const struct nt_read_status *rt_trace_fault(const struct rt_trace *trace);
/* Whether it has neither that nor an error. */
bool rt_trace_complete(const struct rt_trace *trace);

static inline bool rt_role_is_sample(enum rt_role role)
{
	return role == RT_ROLE_CPU || role == RT_ROLE_THREAD_SAMPLE;
}

/* Of the Universal providers, which .NET's runtime does not write. */
static inline bool rt_role_is_native(enum rt_role role)
{
	return role == RT_ROLE_SYSTEM || role == RT_ROLE_CPU || role == RT_ROLE_CSWITCH;
}

enum rt_role rt_event_role(const struct nt_read_schema *schema);
/* The schema's name, or else one made of its id in @spare. */
const char *rt_event_name(const struct nt_read_schema *schema, char spare[32]);
/* Whether its rows are samples or names, and not a program's own events. */
bool rt_event_is_machinery(const struct nt_read_schema *schema);

/* In ns since 1970. */
static inline __int128 rt_input_date(const struct rt_input *input)
{
	return (__int128)input->header.start_utc.tv_sec * RT_SECOND +
	       input->header.start_utc.tv_nsec;
}

/* Such a @date as a bound of @trace's filter, once its inputs are added. Never 0. */
static inline int64_t rt_trace_bound_at(const struct rt_trace *trace, __int128 date)
{
	return rt_saturate(date - rt_input_date(trace->inputs[0])) ?: -1;
}
