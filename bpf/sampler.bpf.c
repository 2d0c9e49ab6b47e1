// SPDX-License-Identifier: MIT
/* Samples the running thread if it is in scope: at each tick of a CPU's clock, and as it blocks. */
#include "bpf/access.h"
#include "bpf/affinity.h"
#include "bpf/commands.h"
#include "bpf/own_threads.h"
#include "bpf/read_activity.h"
#include "bpf/scope.h"
#include "bpf/send.h"

#define PART_SIZE (RT_PART_FRAMES * sizeof(__u64))
#define TRACING_FRAMES 2		/* this program and bpf_trace_run() */
#define PC_INDEX (RT_AARCH64 ? 32 : 16) /* in the registers that start a perf event's context */
#define SP_INDEX (RT_AARCH64 ? 31 : 19)

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile bool with_idle; /* the clocks tick on idle CPUs too */
bool copy_always;
__u64 dropped;

/* Whole stacks go through the ring: a stack map would lose those whose hashes collide. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* A ring of their own, so that a storm of them costs no CPU sample. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} switches SEC(".maps");

/* A bit for each thread that left a sample when it blocked, by its id in the first namespace. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, RT_PID_LIMIT / 64);
	__type(key, __u32);
	__type(value, __u64);
} blocked SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk);
} walks SEC(".maps");

/* Samples need the ring more. */
static __always_inline bool send_notice(void *record, __u64 size)
{
	return !is_fuller_than(&samples, 6) &&
	       !bpf_ringbuf_output(&samples, record, size, BPF_RB_NO_WAKEUP);
}

static __always_inline void copy_name(void *to, const void *from)
{
	((__u64 *)to)[0] = ((const __u64 *)from)[0];
	((__u64 *)to)[1] = ((const __u64 *)from)[1];
}

static __always_inline void describe(struct rt_sample *sample, struct task_struct *task)
{
	struct mm_struct *mm = task->mm;

	sample->time = bpf_ktime_get_ns();
	sample->cpu = bpf_get_smp_processor_id();
	sample->image.end_code = mm->end_code;
	sample->image.start_stack = sample->image.end_code ? mm->start_stack : 0;
	sample->weight = sample->copy_size = sample->interpreted_depth = 0;
	sample->activity_words = sample->user_depth = sample->kernel_depth = 0;
	copy_name(sample->process_name, task->group_leader->comm);
	copy_name(sample->thread_name, task->comm);
}

static __always_inline struct walk *begin_as(enum rt_sample_kind kind, struct bpf_pidns_info ids)
{
	__u32 zero = 0;
	struct walk *walk = bpf_map_lookup_elem(&walks, &zero);
	struct rt_sample *sample;

	if (!walk)
		return NULL;
	sample = sample_of(walk);
	sample->kind = kind;
	sample->pid = ids.tgid;
	sample->tid = ids.pid;
	describe(sample, bpf_get_current_task_btf());
	return walk;
}

/* NULL if the current thread is not to be sampled. */
static __always_inline struct walk *begin(enum rt_sample_kind kind)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct bpf_pidns_info ids = current_ids();
	struct walk *walk;

	/* A thread that has given up its id is no longer charged to its process. */
	if (!ids.pid || !is_current_in_scope(ids.tgid) || !may_see(task))
		return NULL;
	if (kind == RT_SAMPLE_OFF_CPU && is_our_thread(task))
		return NULL;
	walk = begin_as(kind, ids);
	if (walk && has_activities)
		read_activity(walk);
	return walk;
}

/* NULL unless the idle task is in an interrupt, which has a stack of its own. */
static __always_inline struct walk *begin_in_idle(struct task_struct *task, __u64 sp)
{
	char name[RT_NAME_SIZE] __attribute__((aligned(8))) = "swapper";
	struct walk *walk;

	if (sp >= (__u64)BPF_CORE_READ(task, stack) && sp <= (__u64)bpf_task_pt_regs(task))
		return NULL;
	walk = begin_as(RT_SAMPLE_CPU, (struct bpf_pidns_info){});
	if (walk) {
		copy_name(sample_of(walk)->process_name, name);
		copy_name(sample_of(walk)->thread_name, name);
	}
	return walk;
}

__noinline int to_call_sites(struct walk *walk, __u32 first)
{
	for (__u64 i = 0; walk && i < RT_PART_FRAMES && i < sample_of(walk)->kernel_depth; i++)
		sample_of(walk)->frames[i] -= i != 0 || !first;
	return 0;
}

static __always_inline void take_kernel_part(void *context, struct walk *walk, __u64 skipped)
{
	struct rt_sample *sample = sample_of(walk);
	__u64 size = bpf_get_stack(context, sample->frames, PART_SIZE, skipped);

	sample->kernel_depth = size <= PART_SIZE ? size / sizeof(__u64) : 0;
	to_call_sites(walk, !skipped);
}

static __always_inline void take_user_part(struct walk *walk)
{
	read_registers(&walk->registers);
	walk->unfinished = false;
	/* There is no user part halfway through an exec or an exit, or in a kernel's worker. */
	if (!sample_of(walk)->image.end_code || !walk->registers.pc)
		return;
	walk->interpreted = has_interpreters && walk_interpreted(sample_of(walk), thread_pointer());
	if (copy_always)
		walk->unfinished = true;
	else
		walk_stack(walk);
}

SEC("perf_event")
int ringtrace_sample(__u64 *registers)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct walk *walk = with_idle && !task->pid ? begin_in_idle(task, registers[SP_INDEX])
						    : begin(RT_SAMPLE_CPU);

	if (!walk)
		return 0;
	if ((__s64)registers[PC_INDEX] < 0)
		take_kernel_part(registers, walk, 0);
	take_user_part(walk);
	if (!send(&samples, walk))
		__sync_fetch_and_add(&dropped, 1);
	return 0;
}

static __always_inline __u64 *blocked_word(__u32 id)
{
	__u32 index = id / 64;

	return bpf_map_lookup_elem(&blocked, &index);
}

static __always_inline void block(void *context, struct task_struct *task)
{
	__u32 id = task->pid;
	struct walk *walk = begin(RT_SAMPLE_OFF_CPU);
	__u64 *word = blocked_word(id);

	if (!walk || !word)
		return;
	sample_of(walk)->weight = task->se.sum_exec_runtime;
	/* The rest of the ring is for resumptions. */
	if (!is_fuller_than(&switches, 7)) {
		take_kernel_part(context, walk, TRACING_FRAMES);
		take_user_part(walk);
		if (send(&switches, walk)) {
			__sync_fetch_and_or(word, 1ULL << id % 64);
			return;
		}
	}
	__sync_fetch_and_add(&dropped, 1);
}

static __always_inline void resume(struct task_struct *task)
{
	__u32 id = task->pid;
	__u64 *word = blocked_word(id), bit = 1ULL << id % 64;
	struct rt_resumption resumption;

	if (!word || !(*word & bit))
		return;
	__sync_fetch_and_and(word, ~bit);
	resumption = (struct rt_resumption){ bpf_ktime_get_ns(), task->se.sum_exec_runtime,
					     tid_of(task), bpf_get_smp_processor_id() };
	if (bpf_ringbuf_output(&switches, &resumption, sizeof(resumption), BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&dropped, 1);
}

/* The thread that leaves is still the current one, with its memory in place. */
SEC("tp_btf/sched_switch")
int ringtrace_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	bool preempted = (__u8)arguments[0];
	__u32 state = arguments[3];

	/* The kernel does not run us for every switch, so its resumption may still be due. */
	resume(previous);
	resume(next);
	if (!preempted && state && state != TASK_DEAD)
		block(arguments, previous);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int ringtrace_exec(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (void *)context->args[0];
	__u32 pid = pid_of(task);

	release_held(pid);
	if (is_current_in_scope(pid) && may_see(task))
		send_command(task, pid);
	return 0;
}
