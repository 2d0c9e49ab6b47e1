/* SPDX-License-Identifier: MIT */
/*
 * Wakes user space when a thread in scope may run on a CPU whose clock is stopped. No tracepoint
 * tells of a new affinity, but a thread gets to another CPU only by a migration or at its birth.
 */
#pragma once

#include "bpf/scope.h"

const volatile __u32 cpu_words; /* of the kernel's CPU masks */

/* Those that no thread in scope may use. User space sets the bits, and we clear them. */
__u64 unused_cpus[RT_CPU_WORDS];

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} cpu_claims SEC(".maps");

static __always_inline int claim_cpus(struct task_struct *task)
{
	const __u64 *mask = BPF_CORE_READ(task, cpus_ptr);

	for (__u32 i = 0; i < cpu_words && i < RT_CPU_WORDS; i++) {
		__u64 word;

		bpf_probe_read_kernel(&word, sizeof(word), mask + i);
		if (word & unused_cpus[i] && is_task_in_scope((__u64)task)) {
			__sync_fetch_and_and(&unused_cpus[i], ~word);
			bpf_ringbuf_output(&cpu_claims, &word, sizeof(word), BPF_RB_FORCE_WAKEUP);
		}
	}
	return 0;
}

/* At sched_migrate_task and sched_wakeup_new, once a clock has been stopped. */
SEC("raw_tp")
int ringtrace_place(struct bpf_raw_tracepoint_args *context)
{
	return claim_cpus((void *)context->args[0]);
}

/* Likewise at cgroup_attach_task. */
SEC("raw_tp")
int ringtrace_join(struct bpf_raw_tracepoint_args *context)
{
	return claim_cpus((void *)context->args[2]);
}
