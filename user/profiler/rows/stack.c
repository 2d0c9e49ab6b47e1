// SPDX-License-Identifier: MIT
#include "user/profiler/rows/stack.h"

#include <errno.h>
#include <string.h>

#include "bpf/unwind.h"
#include "user/profiler/symbols/symbolizer.h"
#include "user/unwind/interleave.h"

#define USUAL_STACK_LIMIT (8 << 20)

/* One part of a stack, the kernel's or the user's, as it grows. */
struct part {
	struct rt_stack *stack;
	struct rt_process *process;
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

/* Only in a process that has such an interpreter: in any other, the address is junk. */
static struct rt_mapping *find_interpreted(struct rt_process *process, uint64_t address)
{
	const struct rt_interpreter *interpreter = rt_interpreter_at(address);

	rt_each(mapping, &process->mappings) {
		struct rt_module *module = mapping->module;

		if (!interpreter || rt_mappings_find(&process->interpreted, address))
			break;
		if (module->runtime.interpreter != interpreter ||
		    !(module = rt_module_of_interpreter(module->modules, interpreter)))
			continue;
		rt_mappings_add(&process->interpreted, RT_RUNTIME_START(interpreter->runtime),
				RT_RUNTIME_START(interpreter->runtime + 1), 0, module);
		rt_module_release(module);
	}
	return rt_mappings_find(&process->interpreted, address);
}

/* Most frames lie in the mapping of the one before. */
static struct rt_mapping *find_mapping(const struct part *part, uint64_t address)
{
	struct rt_mapping *last =
		part->depth ? part->stack->mappings[part->stack->depth - 1] : NULL;

	if (last && address - last->start < last->end - last->start)
		return last;
	if (rt_address_kind(address) == RT_FRAME_INTERPRETED)
		return find_interpreted(part->process, address);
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

/* Whether the stack's frame @index is in an interpreter's loop. Its symbols have the bounds. */
static bool is_loop(const struct part *part, uint32_t index)
{
	const struct rt_mapping *mapping = part->stack->mappings[index];
	struct rt_match function;

	if (!mapping || !mapping->module->runtime.interpreter ||
	    !rt_module_request(mapping->module) ||
	    !rt_symbolizer_find(part->process, mapping, part->stack->addresses[index], &function))
		return false;
	for (size_t i = 0; i < 2; i++) {
		uint64_t known =
			mapping->module->runtime.loop[i] - mapping->offset + mapping->start;

		if (known >= function.symbol.start && known < function.symbol.end)
			return true;
	}
	return false;
}

/* A copy has no code to tell it by. One that keeps a frame pointer has it at its sp. */
static bool is_python_trampoline(const struct part *part, const struct rt_registers *registers)
{
	uint32_t last = part->stack->depth - 1;

	return !RT_AARCH64 && part->depth > 1 && registers->fp != registers->sp &&
	       part->stack->mappings[last]->module->kind == RT_FRAME_GENERATED &&
	       is_loop(part, last - 1);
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
		if (rule == RT_RULE_NONE && is_python_trampoline(part, registers))
			rule = RT_RULE_PYTHON_TRAMPOLINE;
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

/* False if the stack ends among them. */
static bool add_frames(struct part *part, const __u64 *frames, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!add_frame(part, frames[i]))
			return false;
	return true;
}

/* NULL if it has none, or has interpreted functions: a program that samples itself adds its own. */
static struct rt_module *interpreter_in(const struct rt_stack *stack, uint32_t first)
{
	struct rt_module *found = NULL;

	for (uint32_t i = first; i < stack->depth; i++) {
		uint64_t address = stack->addresses[i];

		if (rt_address_kind(address) == RT_FRAME_INTERPRETED &&
		    address != RT_UNKNOWN_FUNCTION(address >> RT_RUNTIME_SHIFT))
			return NULL;
		if (stack->mappings[i] && stack->mappings[i]->module->runtime.interpreter)
			found = stack->mappings[i]->module;
	}
	return found;
}

/* Makes the user's part, which begins at @first, again with the interpreter's frames. */
static void interleave(struct part *part, uint32_t first, const __u64 *saved, size_t count)
{
	struct rt_stack *stack = part->stack;
	struct rt_module *module = interpreter_in(stack, first);
	__u64 native[RT_USER_FRAMES + 1], merged[RT_USER_FRAMES + 1];
	__u8 roles[RT_USER_FRAMES + 1];
	struct rt_interleaving parts = {
		.frames = native, roles, stack->depth - first, saved, count
	};

	if (!module && !count)
		return;
	if (module && !module->runtime.layout)
		stack->unsaved = module;
	parts.runtime = module ? module->runtime.interpreter->runtime : RT_PYTHON;
	for (uint32_t i = 0; i < parts.depth; i++) {
		const struct rt_mapping *mapping = stack->mappings[first + i];

		native[i] = stack->addresses[first + i];
		roles[i] = mapping && mapping->module->kind == RT_FRAME_GENERATED
				   ? RT_ROLE_GENERATED
				   : RT_ROLE_PLAIN;
		if (is_loop(part, first + i)) {
			roles[i] = RT_ROLE_LOOP;
			stack->unsaved = count ? NULL : module;
		}
	}
	stack->depth = first;
	part->depth = 0;
	add_frames(part, merged, rt_interleave(&parts, merged, RT_USER_FRAMES + 1));
}

bool rt_stack_build(struct rt_stack *stack, struct rt_process *process,
		    const struct rt_sample *sample, struct rt_tables *tables)
{
	struct part kernel = { stack, process, &process->kernel, 0, RT_PART_FRAMES };
	struct part user = { stack, process, &process->mappings, 0, RT_USER_FRAMES };
	const __u64 *frames = sample->frames;
	bool finished = true;

	stack->depth = 0;
	stack->unsaved = NULL;
	for (size_t i = 0; i < sample->kernel_depth && i < kernel.limit; i++) {
		struct rt_mapping *mapping = find_mapping(&kernel, frames[i]);

		if (!mapping)
			break;
		append(&kernel, frames[i], mapping);
	}
	frames += sample->kernel_depth;
	if (add_frames(&user, frames, sample->user_depth) && sample->copy_size)
		finished = finish(&user, frames + rt_sample_user_words(sample), sample->copy_size,
				  tables);
	/* An event has its stack already. */
	if (sample->kind != RT_SAMPLE_NAMES)
		interleave(&user, kernel.depth,
			   frames + sample->user_depth + sample->activity_words,
			   sample->interpreted_depth);
	return finished;
}
