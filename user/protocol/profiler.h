/* SPDX-License-Identifier: MIT */
/*
 * The contract between a session and libringtrace-profile.so, which exports one struct
 * rt_profiler_ops. Both sides must be of one version, which the loading checks; so everything here
 * but the place of @version may change from one release to the next.
 *
 * Every call comes from the flusher's thread, whose signals are blocked. Inside a traced program
 * that thread has a descriptor table of its own: /proc/self/fd is not it, /proc/thread-self/fd is.
 */
#pragma once

#include <limits.h>
#include <string.h>
#include <sys/types.h>

#include "nettrace/rows.h"
#include "user/include/ringtrace.h"

#define RT_PROFILER_LIBRARY "libringtrace-profile.so"
#define RT_PRELOAD_LIBRARY "libringtrace-preload.so"
#define RT_HOOKS_LIBRARY "libringtrace-hooks.so"

#define RT_PROVIDER_PROCESS "Ringtrace-Process"

struct rt_profiler;
struct rt_sample;

enum rt_scope {
	RT_SCOPE_SELF,	  /* this process's threads, present and future; not its children */
	RT_SCOPE_PROCESS, /* @pid's threads, and its descendants, present and future */
	RT_SCOPE_COMMAND, /* likewise, from the exec that @pid is held back from */
	RT_SCOPE_CGROUP,  /* every process in @cgroup or below it */
	RT_SCOPE_ALL,	  /* every process that our PID namespace can see */
};

enum rt_unwind {
	RT_UNWIND_KERNEL = RINGTRACE_UNWIND_KERNEL,
	RT_UNWIND_COPY = RINGTRACE_UNWIND_COPY,
	RT_UNWIND_FP = RINGTRACE_UNWIND_FP,
};

struct rt_profiler_config {
	enum rt_scope scope;
	pid_t pid;	    /* in the last two scopes 0, or that of a command which is held back */
	const char *cgroup; /* the path of a cgroup v2 folder */
	char *const *command; /* what a held @pid will give to execvp(), or NULL */
	unsigned hz;	      /* may be 0 with @off_cpu or @passive */
	enum rt_unwind unwind;
	bool off_cpu;
	bool passive; /* take no samples and need no privilege; only write what is submitted */
	bool no_bpf, no_perf, no_timers, no_lines; /* RINGTRACE_DISABLE names them */
	long tried_filters;			   /* the program's rt_spawn_tried_filters() */
	/* Takes a level of ringtrace.h. May be called from the profiler's own threads. */
	void (*log)(int level, const char *format, ...) __attribute__((format(printf, 2, 3)));
};

/* The profiler's stream of the trace; the calls are those of nettrace/write/writer.h. */
struct rt_profiler_output {
	int (*schema)(struct rt_profiler_output *output, struct nt_schema *schema);
	void (*name_thread)(struct rt_profiler_output *output, uint32_t pid, uint32_t tid,
			    const char *name);
	/* Events come in time order, and are written as sorted. */
	void (*event)(struct rt_profiler_output *output, const struct nt_event *event);
	void (*lost)(struct rt_profiler_output *output, uint64_t count);
	/* Before a sample of .NET's code. False if it should wait for names. May be NULL. */
	bool (*managed)(struct rt_profiler_output *output, pid_t pid);
	uint64_t samples; /* the profiler counts them here */
};

#define RT_WHY_SIZE 768
#define RT_METHOD_SIZE (RT_WHY_SIZE + 64)
/* The method of a passive profiler that is denied perf events, and so has only /proc. */
#define RT_METHOD_BLIND "none, blind"
/* Follows the details of perf events, where timers take what those miss. */
#define RT_METHOD_PAIRED ", and timers for the rest"

struct rt_profiler_ops {
	const char *version; /* RINGTRACE_VERSION */
	/* Starts sampling. On -errno, @why holds the cause and the remedy, as one line. */
	int (*open)(struct rt_profiler **profiler, const struct rt_profiler_config *config,
		    char why[RT_WHY_SIZE]);
	/* "bpf", "perf" or "timers", then details, then ": " and why it is no better method. */
	const char *(*method)(struct rt_profiler *profiler);
	/*
	 * Writes what happened up to @until (CLOCK_MONOTONIC), and returns the time that it
	 * reached. It must not keep the flusher from the event rings: a sample whose names are
	 * still being loaded waits, and the result is then less than @until. The @last call writes
	 * everything.
	 */
	uint64_t (*drain)(struct rt_profiler *profiler, struct rt_profiler_output *output,
			  uint64_t until, bool last);
	/*
	 * Copies a sample that was taken elsewhere, for a later drain. Its time is on our clock,
	 * and later than the last drain's. The caller has checked @size against its depths.
	 */
	void (*submit)(struct rt_profiler *profiler, const struct rt_sample *sample, size_t size);
	/*
	 * With timers: makes a ring set for @pid's samples in the file @fd, and reads it until
	 * @pid is gone. Unlike the other calls, it may come from any thread.
	 */
	int (*grant)(struct rt_profiler *profiler, int fd, pid_t pid);
	void (*close)(struct rt_profiler *profiler);
	/*
	 * Lines come later than their stacks. Before a boundary, this writes those that have come,
	 * and says whether that is all. It never waits.
	 */
	bool (*settle)(struct rt_profiler *profiler);
	/* At a boundary: every process, mapping and symbol is written again when a row needs it. */
	void (*forget)(struct rt_profiler *profiler);
	/* Names the processes again now, for the sake of events that have no stacks. */
	void (*introduce)(struct rt_profiler *profiler);
	/*
	 * On the program's thread that has just started a session. If that took the timers, gives
	 * this thread, and those that the program creates from now on, a timer and a signal stack.
	 */
	void (*adopt)(void);
	const struct rt_afterwards_ops *afterwards; /* see afterwards.h */
};

/* Only the profiler has it; others get it from rt_profiler_load(). */
__attribute__((visibility("default"))) extern const struct rt_profiler_ops ringtrace_profiler;

static inline bool rt_method_is(const char *method, const char *kind)
{
	return strncmp(method, kind, strlen(kind)) == 0;
}

static inline bool rt_method_has_timers(const char *method)
{
	return rt_method_is(method, "timers") || strstr(method, RT_METHOD_PAIRED);
}

/*
 * On NULL, @why says why. It takes the dynamic loader's lock, whose holder may be starting or
 * stopping a session: so never call it on a flusher's thread, or under a lock of ours.
 */
const struct rt_profiler_ops *rt_profiler_load(char why[RT_WHY_SIZE]);
/* NULL unless somebody has loaded it. */
const struct rt_profiler_ops *rt_profiler_loaded(void);
/* Why not, then. */
const char *rt_profiler_failure(void);
/* A child that is forked during a load would get half a library. For one thread at a time. */
void rt_profiler_before_fork(void);
void rt_profiler_after_fork(bool in_child);
/* The path that a file called @name has in the loaded profiler's folder. */
bool rt_profiler_neighbour(const char *name, char path[PATH_MAX]);
