/* SPDX-License-Identifier: MIT */
/*
 * Keeps the bitmap of bpf/scope.h true. The kernel skips a tracepoint's program while an earlier
 * run of it is preempted on the same CPU, as it can be from Linux 7.0 on, and only counts that.
 */
#pragma once

#include "user/profiler/processes/processes.h"
#include "user/profiler/samplers/bpf_object.h"

/* Set @bpf and leave the rest zero. */
struct rt_bpf_scope {
	struct sampler_bpf *bpf;
	uint64_t misses;
	uint64_t repair_until, next_repair;
};

/* Adds @pid, and perhaps its descendants. From here on the kernel adds their children. */
int rt_bpf_scope_add(struct rt_bpf_scope *scope, pid_t pid, bool descendants);
/* The lowest pid in the scope above @after, or 0. */
pid_t rt_bpf_scope_next(const struct sampler_bpf *bpf, pid_t after);
/* Looks for the processes whose fork or exec was missed, if any was. */
void rt_bpf_scope_repair(struct rt_bpf_scope *scope, const struct rt_processes *known);
/* Takes out the dead, or a stranger that gets such a pid in a missed fork would be sampled. */
void rt_bpf_scope_sweep(struct rt_bpf_scope *scope);
