// SPDX-License-Identifier: MIT
#include "user/profiler/runtimes/go/unwind.h"

#include <sys/param.h>

#define MAX_PROLOGUE 9 /* from the frame's making to the last instruction that sets fp */
#define ADD_TO_SP 4    /* the shortest instruction that drops a frame of more than a word */
#define MAX_SEARCHED 1024
#define CROSSCALL_RBX_SLOT 7
#define LOAD_SP "\x48\x89\xf4" /* mov %rsi, %rsp */

struct builder {
	const struct rt_go_table *table;
	struct rt_go_function function;
	const char *name;
	uint32_t offset; /* of its entry, in the file */
	rt_row_list *rows;
};

/* It replaces the rows from @at on. */
static void add(struct builder *builder, uint32_t at, uint32_t rule)
{
	rt_row_list *rows = builder->rows;
	uint32_t offset = builder->offset + at;

	while (rt_count(rows) && rt_last(rows)->offset >= offset)
		rt_truncate(rows, rt_count(rows) - 1);
	if (!rt_count(rows) || rt_last(rows)->rule != rule)
		rt_push(rows, (struct rt_unwind_row){ offset, rule });
}

static bool is(const struct builder *builder, const char *name)
{
	return !strcmp(builder->name, name);
}

/* The scheduler's stack starts afresh at these. The goroutine that it left may run elsewhere. */
static bool is_root(const struct builder *builder)
{
	if (!builder->function.outermost && !builder->function.writes_sp)
		return false;
	if (builder->function.outermost)
		return !is(builder, "runtime.sigtramp");
	return is(builder, "runtime.mcall") || is(builder, "runtime.morestack") ||
	       is(builder, "gogo");
}

#if RT_AARCH64

/* A frame's record lies below its stack pointer, which only the chain of them allows for. */
static void add_code(struct builder *builder)
{
	struct rt_go_run run = rt_go_runs(builder->table, &builder->function, RT_GO_SP_DELTA);

	while (rt_go_next_run(builder->table, &builder->function, &run))
		add(builder, run.start,
		    run.value || builder->function.writes_sp ? RT_RULE_NONE : RT_RULE_ENTRY);
}

#else

/* Where in the function these instructions next end, from @from on; or 0. */
static uint32_t find(const struct builder *builder, uint32_t from, const char *code)
{
	const struct rt_go_function *function = &builder->function;
	Elf_Data *data = rt_elf_read(builder->table->elf, function->entry,
				     MIN(function->size, MAX_SEARCHED), ELF_T_BYTE);
	const char *start = data && from < data->d_size ? data->d_buf : NULL;
	const char *at =
		start ? memmem(start + from, data->d_size - from, code, strlen(code)) : NULL;

	return at ? at + strlen(code) - start : 0;
}

/* A frame has the caller's fp just below the return address. Go keeps no other register. */
static uint32_t frame_rule(const struct builder *builder, int32_t delta, uint32_t fp_slot)
{
	if (!delta)
		return RT_RULE_ENTRY;
	if (delta % 8 || delta / 8U >= RT_MAX_RULE_SIZE)
		return RT_RULE_UNSUPPORTED;
	return RT_RULE(RT_KIND_SP, fp_slot,
		       is(builder, "crosscall2") ? CROSSCALL_RBX_SLOT : RT_SLOT_LOST,
		       delta / 8 + 1);
}

/* The rule between prologue and epilogue, if the delta does not give it; or RT_RULE_NONE. */
static uint32_t body_rule(const struct builder *builder)
{
	if (is(builder, "runtime.asyncPreempt") || is(builder, "runtime.sigpanic"))
		return RT_RULE_GO_INJECTED;
	return builder->function.writes_sp ? RT_RULE_GO_SWITCHED : RT_RULE_NONE;
}

/*
 * C holds a frame pointer into the goroutine's stack, which a call back into Go may move. So this
 * follows what asmcgocall() itself saves to find its way back.
 */
static void add_cgo_call(struct builder *builder, const struct rt_go_run *run)
{
	/* sub %rdx, %rdi; and then mov %rdi, 40(%rsp), or mov %rdi, (%rsp) */
	uint32_t far = find(builder, run->start, "\x48\x29\xd7\x48\x89\x7c\x24\x28");
	uint32_t start = far ?: find(builder, run->start, "\x48\x29\xd7\x48\x89\x3c\x24");
	uint32_t end = start ? find(builder, start, LOAD_SP) : 0;

	if (!end || end >= run->end || (run->value && run->value != 8))
		return;
	add(builder, start, RT_RULE_GO_CGO(far ? 5 : 0, run->value / 8));
	add(builder, end, frame_rule(builder, run->value, 2));
}

static void add_frame(struct builder *builder, const struct rt_go_run *run, bool first)
{
	uint32_t plain = frame_rule(builder, run->value, 2), body = body_rule(builder);
	uint32_t start = run->start;

	/* Up to Go 1.20 the frame is made first, and fp is saved by the next instruction. */
	if (first && (run->value > 8 || builder->table->before_1_20))
		add(builder, start++, frame_rule(builder, run->value, RT_SLOT_SAME));
	add(builder, start, plain);
	if (body == RT_RULE_NONE)
		return;
	start = run->start + (first ? MAX_PROLOGUE : 0);
	if (start + ADD_TO_SP >= run->end)
		return;
	add(builder, start, body);
	if (is(builder, "runtime.asmcgocall"))
		add_cgo_call(builder, run);
	if (run->value > 8)
		add(builder, run->end - ADD_TO_SP, plain);
}

/* Before Go 1.21 the functions that switch stacks have no frame. There fp is their caller's. */
static void add_frameless_switch(struct builder *builder, const struct rt_go_run *run)
{
	uint32_t child = is(builder, "runtime.clone") ? find(builder, 0, LOAD_SP) : 0;

	add(builder, 0, child ? RT_RULE_CLONE : RT_RULE_GO_SWITCHED);
	if (child)
		add(builder, child - strlen(LOAD_SP), RT_RULE_END);
	if (is(builder, "runtime.asmcgocall"))
		add_cgo_call(builder, run);
}

static void add_code(struct builder *builder)
{
	struct rt_go_run run = rt_go_runs(builder->table, &builder->function, RT_GO_SP_DELTA);
	unsigned count = 0;

	while (rt_go_next_run(builder->table, &builder->function, &run)) {
		if (run.value < 0) /* vfork keeps its return address in a register */
			add(builder, run.start, RT_RULE_GO_SWITCHED);
		else if (run.value)
			add_frame(builder, &run, count == 1);
		else
			add(builder, run.start, RT_RULE_ENTRY);
		count++;
	}
	if (count == 1 && builder->function.writes_sp)
		add_frameless_switch(builder, &run);
}

#endif

void rt_go_rows(const struct rt_go_table *table, const struct rt_unwind_input *input, size_t limit,
		rt_row_list *rows)
{
	struct builder builder = { .table = table, .rows = rows };
	struct rt_go_function *function = &builder.function;
	uint64_t offset, reached = 1;

	for (uint32_t i = 0; i < table->count && rt_count(rows) <= limit; i++) {
		if (!rt_go_function(table, i, function) ||
		    !rt_code_offset(input, function->entry, 1, &offset) || offset < reached ||
		    offset > UINT32_MAX - function->size)
			continue;
		builder.name = rt_go_string(table->names, function->name);
		builder.offset = offset;
		reached = offset + function->size;
		/* A return address is looked up by the byte before it. */
		if (rt_go_is_signal_stub(builder.name))
			add(&builder, -1, RT_RULE_SIGNAL);
		else if (is_root(&builder))
			add(&builder, 0, RT_RULE_END);
		else
			add_code(&builder);
		add(&builder, function->size, RT_RULE_NONE);
	}
}
