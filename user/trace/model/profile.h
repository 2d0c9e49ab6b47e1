/* SPDX-License-Identifier: MIT */
/* Weighted samples of one kind: each as it comes, and their sums by named stack and by thread. */
#pragma once

#include "user/trace/model/stacks.h"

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

/* Its names are functions. */
struct rt_thread_sum {
	uint64_t weight;
	uint32_t process, name;
};

struct rt_profile_row {
	uint32_t stack; /* in the profile's @stacks */
	uint64_t weight, samples;
	double variance;
};

/* Zero it, and set @kind. */
struct rt_profile {
	enum rt_profile_kind kind;
	struct rt_stacks stacks;
	rt_vector(struct rt_profile_row) rows; /* one for each stack that has weight */
	rt_map(struct rt_thread_sum) threads;
	uint64_t weight, samples;
	double variance; /* of @weight, if it is an estimate of bytes */
	uint64_t period; /* the longest of its CPU samples */
	bool mixed;	 /* it has several periods, or is compared with a profile of another */
	uint64_t truncated, broken; /* the weight of stacks that end in such a marker */
	uint64_t unsampled;	    /* the CPU time that the sampler missed */
	uint32_t tag;		    /* the caller's, for the samples that are taken next */
	bool weighs_lines; /* the caller's: fill @line_weights, though @stacks is not by line */
	rt_vector(uint64_t) line_weights; /* by innermost function, with its line */
	rt_vector(uint32_t) row_of;	  /* by stack, its row + 1 */
	uint32_t recent_names[256];	  /* of threads, by tid */
};

struct rt_profile_sample {
	int64_t time;	 /* off the CPU, when the wait ended */
	uint32_t thread; /* for rt_profile_thread() */
	uint32_t stack;	 /* for rt_profile_stack() */
	uint64_t weight;
	uint32_t tag; /* the profile's, when its event was taken */
};

/* The texts and lists in these two hold until the profile takes another event. */

struct rt_profile_thread {
	uint64_t pid, tid;   /* the pid is rt_trace_pid()'s */
	const char *process; /* as of its last sample */
	const char *name;    /* likewise; may be "" */
	uint64_t weight;
};

/* A row, with its stack. */
struct rt_profile_stack {
	const char *process;
	const uint32_t *functions; /* leaf first; @process follows them, as one more */
	size_t depth;
	uint64_t weight;
	uint64_t samples;
	double variance;
};

/* Whether an estimate's standard error is over 20%, as it is below about 25 samples. */
static inline bool rt_is_rough(uint64_t weight, double variance)
{
	return variance > 0.2 * 0.2 * (double)weight * (double)weight;
}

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
/*
 * Readies two profiles that have been read, of which one may be empty, to be compared: their
 * figures get one unit, and their overloads the same names. 0 or -ENOMEM.
 */
int rt_profile_match(struct rt_profile *one, struct rt_profile *other);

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

/* For an @index below @threads.dict.count. */
struct rt_profile_thread rt_profile_thread(const struct rt_profile *profile, uint32_t index);
/* For an @index below the count of @rows. */
struct rt_profile_stack rt_profile_stack(const struct rt_profile *profile, uint32_t index);

static inline struct rt_function rt_profile_function(const struct rt_profile *profile,
						     uint32_t number)
{
	return rt_stacks_function(&profile->stacks, number);
}
