/* SPDX-License-Identifier: MIT */
/* What the sampler's program shares with user space. */
#pragma once

#include "bpf/activity.h"
#include "bpf/frames.h"

#define RT_PID_LIMIT (1 << 22) /* the most that kernel.pid_max can be */
#define RT_PART_FRAMES 127     /* of each part of a stack: kernel.perf_event_max_stack's default */
#define RT_CPU_WORDS (8192 / 64) /* for the most CPUs that a kernel can have */
#define RT_NAME_SIZE 16

/* Tells the programs that a pid has run apart. /proc/PID/stat shows the same two addresses. */
struct rt_image {
	__u64 end_code;
	__u64 start_stack;
};

enum rt_sample_kind {
	RT_SAMPLE_CPU,
	RT_SAMPLE_OFF_CPU, /* stamped when the thread runs again, with the stack that blocked */
	RT_SAMPLE_NAMES,   /* an event's stack, which is named but not written */
	RT_SAMPLE_OFFSET = 0x100, /* no sample: @weight is the offset of bpf/activity.h */
	RT_SAMPLE_MOVE,		  /* no sample: the thread is in this activity from now on */
	RT_SAMPLE_FUNCTION,	  /* no sample: its frames are a description of bpf/interpreted.h */
};

/*
 * Each frame lies in the function that it stands for: a return address is stored minus one. The
 * thread's activity follows the frames, if it has one, and then an interpreter's saved frames. If
 * @copy_size is not 0 the user part is unfinished, and then come the struct rt_registers to go on
 * from and that many bytes of stack, from its @sp up.
 */
struct rt_sample {
	__u64 time;	       /* CLOCK_MONOTONIC, outside any time namespace */
	struct rt_image image; /* zeros in the middle of an exec or an exit */
	__u32 pid;	       /* both as the profiler's PID namespace sees them */
	__u32 tid;
	__u32 cpu;
	__u16 kind;
	__u16 activity_words; /* 0 or RT_ACTIVITY_WORDS */
	__u64 weight;	      /* the time that it stands for, in ns; 0 for one period */
	__u16 copy_size;
	__u16 interpreted_depth;
	__u16 kernel_depth;
	__u16 user_depth;
	char process_name[RT_NAME_SIZE];
	char thread_name[RT_NAME_SIZE];
	__u64 frames[]; /* the kernel's, then the user's; each part leaf first */
};

/* How many words lie between the kernel's frames and the registers of a copy. */
static inline __u64 rt_sample_user_words(const struct rt_sample *sample)
{
	return sample->user_depth + sample->activity_words + sample->interpreted_depth;
}

/*
 * In the ring of switches, follows the sample that its thread left when it blocked. There that
 * sample's @weight is the thread's CPU time, so any that it has gained shows how late this is.
 */
struct rt_resumption {
	__u64 time, cpu_time;
	__u32 tid, cpu;
};
