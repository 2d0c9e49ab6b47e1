/* SPDX-License-Identifier: MIT */
/* The one table of options, which feeds the flags, the variables and the options struct. */
#pragma once

#include "ring/set.h"
#include "user/include/ringtrace.h"

#define RT_MAX_BUFFER_MB (64 << 10)
#define RT_MIN_SEGMENT_BYTES (16 << 10)

struct rt_option {
	const char *flag; /* the long one, without dashes */
	char letter;	  /* or 0 */
	const char *variable;
	const char *argument; /* its name in the help; NULL for a switch */
	const char *help;
	/* Returns NULL, or what a value must look like. @options may keep a pointer to @text. */
	const char *(*parse)(struct ringtrace_options *options, const char *text);
};

/* Ends with a zeroed entry. */
extern const struct rt_option rt_options[];

/* These log what is wrong, calling the option @name, and return -EINVAL. */
int rt_option_set(struct ringtrace_options *options, const struct rt_option *option,
		  const char *name, const char *text);
int rt_options_from_environment(struct ringtrace_options *options, const struct rt_option *table);
/* Copies and checks a caller's struct of any size, or takes defaults for NULL. */
int rt_options_import(struct ringtrace_options *options, const struct ringtrace_options *given);

/* NULL, or why they do not go together, or with @output. */
const char *rt_options_conflict(const struct ringtrace_options *options, const char *output);

/* Whether they ask for CPU samples or for blocked time. */
static inline bool rt_options_sample(const struct ringtrace_options *options)
{
	return options->sample_hz || options->off_cpu;
}

static inline bool rt_options_flight(const struct ringtrace_options *options)
{
	return options->flight_ms || options->flight_bytes;
}

/* Shares the buffer out among this machine's CPUs. */
int rt_options_shape(const struct ringtrace_options *options, struct ring_shape *shape);
/* How long an emit may wait for room; 0 if it drops. */
uint32_t rt_options_wait_ms(const struct ringtrace_options *options);

enum rt_fast_path {
	RT_RSEQ = 1,
	RT_TSC = 2,
	RT_IO_URING = 4,
	RT_BPF = 8,
	RT_PERF = 16,
	RT_TIMERS = 32,
	RT_LINES = 64,
};

/* The fast paths that RINGTRACE_DISABLE names, or -EINVAL, logged. */
int rt_disabled(void);
/* Has that stop reading the environment, which our threads must not: the program may change it. */
void rt_disabled_remember(void);
