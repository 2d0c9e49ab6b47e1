/* SPDX-License-Identifier: MIT */
/* Weights summed by named stack, and each sample on the way. */
#pragma once

#include "user/trace/model/trace.h"

enum rt_profile_kind {
	RT_PROFILE_CPU,	       /* in ns, each sample's period */
	RT_PROFILE_OFF_CPU,    /* in ns */
	RT_PROFILE_ALLOC,      /* in bytes */
	RT_PROFILE_LIVE,       /* likewise; its samples come from rt_profile_take_held() */
	RT_PROFILE_EXCEPTIONS, /* in throws */
};

struct rt_profile_type {
	const char *name;    /* "cpu" */
	const char *unit;    /* of a figure: "samples", "nanoseconds", "bytes" */
	const char *title;   /* follows a figure: "CPU samples" */
	const char *heading; /* of a column of figures */
	const char *pprof_name, *pprof_unit;
};

/* By kind, and ends with a zeroed one. */
extern const struct rt_profile_type rt_profile_types[];

/* By the name that a user typed. */
bool rt_profile_kind_parse(const char *name, enum rt_profile_kind *kind);

struct rt_profile {
	enum rt_profile_kind kind;
	bool by_line; /* a function is one for each of its lines, where they are known */
	struct rt_dict functions; /* processes' names too */
	struct rt_dict stacks;
	struct rt_dict threads;
	uint64_t weight, samples;
	double variance; /* of @weight, if it is an estimate of bytes */
	uint64_t period; /* the longest of its CPU samples */
	bool mixed;	 /* it has several periods, or is compared with a profile of another */
	uint64_t truncated, broken; /* the weight of stacks that end in such a marker */
	uint64_t unsampled;	    /* the CPU time that the sampler missed */
	uint32_t tag;		    /* the caller's, for the samples that are taken next */
	struct rt_seen *seen;
	struct rt_buffer key, scratch;
};

struct rt_profile_sample {
	int64_t time;	 /* off the CPU, when the wait ended */
	uint32_t thread; /* for rt_profile_thread() */
	uint32_t stack;	 /* for rt_profile_stack() */
	uint64_t weight;
	uint32_t tag; /* the profile's, when its event was taken */
};

/* The texts and lists in these three hold until the profile takes another event. */

struct rt_profile_thread {
	uint64_t pid, tid;   /* the pid is rt_trace_pid()'s */
	const char *process; /* as of its last sample */
	const char *name;    /* likewise; may be "" */
	uint64_t weight;
};

struct rt_function {
	const char *name;
	const char *module;
	bool kernel;
	uint32_t line; /* in @file; 0 unless the profile is @by_line */
	const char *file;
};

struct rt_profile_stack {
	const char *process;
	const uint32_t *functions; /* leaf first */
	size_t depth;
	uint64_t weight;
	uint32_t process_function; /* @process, as one of the functions */
	uint64_t samples;
	double variance;
};

struct rt_hot {
	uint32_t function;
	uint64_t self;
	uint64_t total;	 /* a recursive function counts once in a stack */
	double variance; /* of @self */
};

/* Whether an estimate's standard error is over 20%, as it is below about 25 samples. */
static inline bool rt_is_rough(uint64_t weight, double variance)
{
	return variance > 0.2 * 0.2 * (double)weight * (double)weight;
}

void rt_profile_init(struct rt_profile *profile, enum rt_profile_kind kind);
void rt_profile_free(struct rt_profile *profile);

/*
 * Once a profile is read: a weight as it is shown, and what that figure is. CPU time is shown as a
 * count of samples if they all have one period, and otherwise in nanoseconds.
 */
static inline uint64_t rt_profile_figure(const struct rt_profile *profile, uint64_t weight)
{
	return profile->period && !profile->mixed ? weight / profile->period : weight;
}

const struct rt_profile_type *rt_profile_figure_type(const struct rt_profile *profile);
/* Gives the figures of two profiles that have been read the same unit. */
void rt_profile_share_unit(struct rt_profile *one, struct rt_profile *other);

/*
 * Takes the event that @trace just gave. If it is of the profile's kind, adds it, fills @sample and
 * returns true. A failure becomes the trace's error, which ends it.
 */
bool rt_profile_take(struct rt_profile *profile, struct rt_trace *trace,
		     const struct nt_read_event *event, struct rt_profile_sample *sample);
/* After the trace's last event: likewise for each block that is still held, oldest first. */
bool rt_profile_take_held(struct rt_profile *profile, struct rt_trace *trace,
			  struct rt_profile_sample *sample);
/* Takes events up to the next sample. False at the trace's end. */
bool rt_profile_next(struct rt_profile *profile, struct rt_trace *trace,
		     struct rt_profile_sample *sample);
/* Takes all events. */
void rt_profile_read(struct rt_profile *profile, struct rt_trace *trace);
/* Interns the named stack of any event that @trace just gave. Its index, or -errno. */
int rt_profile_name_stack(struct rt_profile *profile, const struct rt_trace *trace,
			  const struct nt_read_event *event);

/* For an @index below @threads.count. */
struct rt_profile_thread rt_profile_thread(const struct rt_profile *profile, uint32_t index);
/* The function that has a stack's self weight. */
uint32_t rt_profile_leaf(const struct rt_profile *profile, struct rt_profile_stack stack);
struct rt_function rt_profile_function(const struct rt_profile *profile, uint32_t index);
/*
 * For an @index below @stacks.count. An event without a stack has the one frame "[no stack]". The
 * type of a block or an exception is a leaf of its own, in the module "[type]".
 */
struct rt_profile_stack rt_profile_stack(const struct rt_profile *profile, uint32_t index);
/* The functions by self weight, then total. The caller frees them; NULL if memory ran out. */
struct rt_hot *rt_profile_hottest(const struct rt_profile *profile, size_t *count);
