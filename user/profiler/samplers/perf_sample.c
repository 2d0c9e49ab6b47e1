// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/perf_sample.h"

#include <asm/perf_regs.h>
#include <string.h>

/* A record has the registers in the order of their numbers. */
#ifdef __x86_64__
#define BIT(name) (1ull << PERF_REG_X86_##name)
#define REGISTERS \
	(BIT(AX) | BIT(BX) | BIT(DI) | BIT(BP) | BIT(SP) | BIT(IP) | BIT(R9) | BIT(R10) | BIT(R11))
enum {
	AX,
	EXTRA,
	DI,
	FP,
	SP,
	PC,
	R9,
	R10,
	R11,
	REGISTER_COUNT
};
#else
#define BIT(name) (1ull << PERF_REG_ARM64_##name)
#define REGISTERS (BIT(X29) | BIT(LR) | BIT(SP) | BIT(PC))
enum {
	FP,
	EXTRA,
	SP,
	PC,
	REGISTER_COUNT
};
#endif

/* The layouts of perf_event_open(2). */
struct sample_record {
	struct perf_event_header header;
	__u32 pid, tid;
	__u64 time;
	__u32 cpu, reserved;
	__u64 depth;
	__u64 chain[];
};

struct user_part {
	__u64 abi; /* nothing else is there for a thread that has no user mode */
	__u64 registers[REGISTER_COUNT];
	__u64 size;
	__u64 stack[]; /* and then how many of its bytes were filled */
};

void rt_perf_sample_ask(struct perf_event_attr *attr, bool copy)
{
	attr->sample_type =
		PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	if (!copy)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->exclude_callchain_user = 1;
	attr->sample_regs_user = REGISTERS;
	attr->sample_stack_user = RT_MAX_STACK_COPY;
}

static __u64 *end_of_frames(struct rt_sample *sample)
{
	return sample->frames + sample->kernel_depth + sample->user_depth;
}

static void add_chain(struct rt_sample *sample, const struct sample_record *record)
{
	__u16 *depth = &sample->kernel_depth;

	for (__u64 i = 0; i < record->depth; i++) {
		if (record->chain[i] == PERF_CONTEXT_USER) {
			depth = &sample->user_depth;
		} else if (record->chain[i] < PERF_CONTEXT_MAX && *depth < RT_PART_FRAMES) {
			*end_of_frames(sample) = record->chain[i] - (*depth > 0);
			++*depth;
		}
	}
	if (sample->user_depth && sample->kernel_depth + sample->user_depth >= RT_PART_FRAMES) {
		*end_of_frames(sample) = RT_FRAME_TRUNCATED;
		sample->user_depth++;
	}
}

static void add_copy(struct rt_sample *sample, const struct user_part *user)
{
	struct rt_registers *registers = (struct rt_registers *)end_of_frames(sample);

	*registers = (struct rt_registers){
		.pc = user->registers[PC],
		.sp = user->registers[SP],
		.fp = user->registers[FP],
		.extra = user->registers[EXTRA],
		.exact = true,
#ifdef __x86_64__
		.scratch[RT_RAX] = user->registers[AX],
		.scratch[RT_RDI] = user->registers[DI],
		.scratch[RT_R9] = user->registers[R9],
		.scratch[RT_R10] = user->registers[R10],
		.scratch[RT_R11] = user->registers[R11],
#endif
	};
	if (user->size && user->abi == PERF_SAMPLE_REGS_ABI_64)
		sample->copy_size = user->stack[user->size / sizeof(__u64)];
	memcpy(registers + 1, user->stack, sample->copy_size);
	if (sample->copy_size)
		return;
	memcpy(end_of_frames(sample), (__u64[]){ user->registers[PC], RT_FRAME_BROKEN },
	       2 * sizeof(__u64));
	sample->user_depth = 2;
}

size_t rt_perf_sample_decode(union rt_sample_room *room, const struct perf_event_header *header,
			     const struct perf_event_attr *attr)
{
	const struct sample_record *record = (const void *)header;
	const struct user_part *user = (const void *)(record->chain + record->depth);
	struct rt_sample *sample = &room->sample;

	*sample = (struct rt_sample){
		.time = record->time,
		.pid = record->pid,
		.tid = record->tid,
		.cpu = record->cpu,
	};
	add_chain(sample, record);
	if (attr->sample_regs_user && user->abi != PERF_SAMPLE_REGS_ABI_NONE)
		add_copy(sample, user);
	return (char *)end_of_frames(sample) - room->bytes +
	       (sample->copy_size ? sizeof(struct rt_registers) + sample->copy_size : 0);
}
