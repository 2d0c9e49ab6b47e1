/* SPDX-License-Identifier: MIT */
/* The ways to take samples, and the choice among them. */
#pragma once

#include "bpf/python_layout.h"
#include "user/profiler/processes/timeline.h"
#include "user/protocol/profiler.h"

#define RT_CAUSE_SIZE 64

/* Each kind of sampler starts with this. */
struct rt_sampler {
	const struct rt_sampler_ops *ops;
	const char *method;	 /* the sampler and its unwinding, as "bpf, stack copies" */
	const char *blind_spots; /* the usual reasons for missed time */
	bool user_only;
	struct rt_sampler *perf;	/* beside which timers work, or NULL */
	struct rt_processes *processes; /* set by the profiler, before the first collection */
};

struct rt_sampler_ops {
	size_t size; /* of the sampler, which starts as zeros */
	/* It is closed also if this fails. @config outlives it. */
	int (*start)(struct rt_sampler *sampler, const struct rt_profiler_config *config,
		     char *why);
	/* Adds the samples so far to @timeline. Returns how many were lost since the last call. */
	uint64_t (*collect)(struct rt_sampler *sampler, rt_timeline *timeline);
	/* As the profiler's grant(); NULL where there are no timers. */
	int (*grant)(struct rt_sampler *sampler, int fd, pid_t pid);
	/* Says where @pid's threads keep their activities. NULL if the sampler cannot read them. */
	void (*locate)(struct rt_sampler *sampler, pid_t pid, int64_t offset);
	/* Has it save the frames of the processes with that key of bpf/interpreters.h. May be NULL.
	 */
	void (*interpret)(struct rt_sampler *sampler, const struct rt_image *key,
			  const struct rt_python_layout *layout);
	/* Called once a second, to cover the CPUs that have come online. May be NULL. */
	int (*refresh)(struct rt_sampler *sampler);
	/* One more collection follows. */
	void (*stop)(struct rt_sampler *sampler);
	void (*close)(struct rt_sampler *sampler);
	/* Fills the empty @cause if it can tell why it is missing time of @pid. May be NULL. */
	void (*explain)(struct rt_sampler *sampler, pid_t pid, char cause[RT_CAUSE_SIZE]);
};

extern const struct rt_sampler_ops rt_bpf_sampler, rt_perf_sampler, rt_timer_sampler;

/* Before its start. */
void rt_bpf_sampler_prepare(struct rt_sampler *sampler, const struct rt_profiler_config *config);

/*
 * Begins to load the BPF program, on another thread: the caller's first perf event waits as long
 * for the kernel. Returns a sampler that can only be opened or closed, or NULL.
 */
struct rt_sampler *rt_sampler_prepare(const struct rt_profiler_config *config);
/*
 * Replaces that with the best that works, for a command that may be @interpreted. @method names it,
 * and says why it is no better.
 */
int rt_sampler_open(struct rt_sampler **sampler, const struct rt_profiler_config *config,
		    bool interpreted, char method[RT_METHOD_SIZE], char why[RT_WHY_SIZE]);

/* Copies a sample of @size bytes into @timeline, @time_offset later. False if there is no room. */
bool rt_sampler_deliver(rt_timeline *timeline, const struct rt_sample *sample, size_t size,
			int64_t time_offset);
