// SPDX-License-Identifier: MIT
#include "user/profiler/rows/stack.h"

#include <errno.h>
#include <string.h>

#include "bpf/unwind.h"

#define USUAL_STACK_LIMIT (8 << 20)

/* One part of a stack, the kernel's or the user's, as it grows. */
struct part {
	struct rt_stack *stack;
	const rt_mappings *mappings;
	uint32_t depth, limit;
};

struct copy {
	const uint8_t *bytes;
	uint64_t start, size;
	uint64_t missed; /* the offset that could not be read */
};

static void append(struct part *part, uint64_t address, struct rt_mapping *mapping)
{
	struct rt_stack *stack = part->stack;

	stack->addresses[stack->depth] = address;
	stack->mappings[stack->depth++] = mapping;
	part->depth++;
}

static void mark(struct part *part, uint64_t marker)
{
	append(part, marker, rt_mappings_find(part->mappings, marker));
}

/* Most frames lie in the mapping of the one before. */
static struct rt_mapping *find_mapping(const struct part *part, uint64_t address)
{
	struct rt_mapping *last =
		part->depth ? part->stack->mappings[part->stack->depth - 1] : NULL;

	if (last && address - last->start < last->end - last->start)
		return last;
	return rt_mappings_find(part->mappings, address);
}

/* Returns NULL if the stack ends here. Only the leaf is known to be code without a mapping. */
static struct rt_mapping *add_frame(struct part *part, uint64_t address)
{
	struct rt_mapping *mapping = find_mapping(part, address);

	if (address == RT_FRAME_TRUNCATED || address == RT_FRAME_BROKEN) {
		mark(part, address);
	} else if (part->depth == part->limit) {
		mark(part, RT_FRAME_TRUNCATED);
	} else if (mapping) {
		append(part, address, mapping);
		return mapping;
	} else {
		if (!part->depth && address >= RT_LOWEST_CODE)
			append(part, address, NULL);
		mark(part, RT_FRAME_BROKEN);
	}
	return NULL;
}

RT_STEP_INLINE bool rt_unwind_read(void *memory, __u64 address, __u64 *word)
{
	struct copy *copy = memory;
	uint64_t offset = address - copy->start;

	if (offset >= copy->size || copy->size - offset < sizeof(*word)) {
		copy->missed = offset;
		return false;
	}
	memcpy(word, copy->bytes + offset, sizeof(*word));
	return true;
}

/* Whatever looks like a return address: so that its tables come in one wait, not in one each. */
static void ask_ahead(const struct part *part, struct copy *copy, struct rt_tables *tables)
{
	struct rt_unwind_table table;
	__u64 word;

	for (uint64_t at = copy->start; rt_unwind_read(copy, at, &word); at += sizeof(word)) {
		struct rt_mapping *mapping = rt_mappings_find(part->mappings, word);

		if (mapping)
			rt_tables_find(tables, mapping->module, &table);
	}
}

static int walk(struct part *part, struct rt_registers *registers, struct copy *copy,
		struct rt_tables *tables)
{
	struct rt_unwind_table table = { 0 };
	enum rt_step step = RT_STEP_CALLER;
	struct rt_module *module = NULL;
	uint32_t rule = RT_RULE_NONE;
	int err = 0;

	while (step == RT_STEP_CALLER) {
		uint64_t address = rt_unwind_address(registers);
		struct rt_mapping *mapping = add_frame(part, address);

		if (!mapping)
			return 0;
		if (tables && mapping->module != module)
			err = rt_tables_find(tables, module = mapping->module, &table);
		rule = rt_unwind_lookup(&table, address - mapping->start + mapping->offset);
		step = err ? RT_STEP_BROKEN : rt_unwind_step(registers, rule, copy);
	}
	if (step == RT_STEP_BROKEN && !err && rt_unwind_doubtful(registers, rule))
		part->stack->depth--;
	if (step == RT_STEP_UNREADABLE && copy->missed < USUAL_STACK_LIMIT)
		mark(part, RT_FRAME_TRUNCATED);
	else if (step != RT_STEP_END)
		mark(part, RT_FRAME_BROKEN);
	return err;
}

static bool finish(struct part *part, const void *rest, size_t size, struct rt_tables *tables)
{
	struct rt_registers registers = *(const struct rt_registers *)rest;
	struct copy copy = { (const uint8_t *)rest + sizeof(registers), registers.sp, size, 0 };
	bool waits;

	if (!tables)
		return !walk(part, &registers, &copy, NULL);
	rt_tables_lock(tables);
	waits = walk(part, &registers, &copy, tables) == -EAGAIN;
	if (waits)
		ask_ahead(part, &copy, tables);
	rt_tables_unlock(tables);
	return !waits;
}

bool rt_stack_build(struct rt_stack *stack, const struct rt_process *process,
		    const struct rt_sample *sample, struct rt_tables *tables)
{
	struct part kernel = { stack, &process->kernel, 0, RT_PART_FRAMES };
	struct part user = { stack, &process->mappings, 0, RT_USER_FRAMES };
	const __u64 *frames = sample->frames;

	stack->depth = 0;
	for (size_t i = 0; i < sample->kernel_depth && i < kernel.limit; i++) {
		struct rt_mapping *mapping = find_mapping(&kernel, frames[i]);

		if (!mapping)
			break;
		append(&kernel, frames[i], mapping);
	}
	frames += sample->kernel_depth;
	for (size_t i = 0; i < sample->user_depth; i++)
		if (!add_frame(&user, frames[i]))
			return true;
	return !sample->copy_size ||
	       finish(&user, frames + sample->user_depth + sample->activity_words,
		      sample->copy_size, tables);
}
