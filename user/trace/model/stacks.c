// SPDX-License-Identifier: MIT
#include "user/trace/model/stacks.h"

#include <inttypes.h>
#include <stdio.h>

#include "nettrace/read/values.h"

#define FRAME_BITS 17
#define CACHED_STACKS (1 << 14)
#define CACHED_PROCESSES 1024

/* A frame's address or a stack's serial, all else that its names depend on, and the answer. */
struct cached {
	uint64_t id, pid, version;
	uint32_t input; /* its index + 1, so that an empty slot matches nothing */
	uint32_t number;
};

/* Naming is the costly part, so each slot remembers the last answer that fell to it. */
struct rt_name_cache {
	struct cached frames[1 << FRAME_BITS], stacks[CACHED_STACKS], processes[CACHED_PROCESSES];
};

/* Code that one file calls native and another generated is one function, of the first kind. */
struct function_key {
	uint32_t module_at, file_at, line, kernel;
	char texts[]; /* its name, module and file, each with a NUL */
};

void rt_stacks_clear(struct rt_stacks *stacks)
{
	rt_dict_free(&stacks->functions);
	rt_dict_free(&stacks->stacks);
	rt_vector_free(&stacks->traits);
	stacks->clearings++;
}

void rt_stacks_free(struct rt_stacks *stacks)
{
	rt_stacks_clear(stacks);
	free(stacks->cache);
	rt_vector_free(&stacks->list);
	rt_buffer_free(&stacks->key);
	rt_buffer_free(&stacks->text);
}

static int add_function(struct rt_stacks *stacks, struct rt_function function)
{
	const char *file = function.line ? function.file : "";
	uint32_t module_at = strlen(function.name) + 1,
		 file_at = module_at + strlen(function.module) + 1;
	size_t size = (sizeof(struct function_key) + file_at + strlen(file) + 8) & ~(size_t)7;
	struct function_key *key;
	int number;

	stacks->key.size = 0;
	key = rt_buffer_extend(&stacks->key, size);
	if (!key)
		return -ENOMEM;
	memset((char *)key + size - 8, 0, 8); /* whole words hash faster */
	*key = (struct function_key){ module_at, file_at, function.line,
				      function.kind == RT_FRAME_KERNEL };
	stpcpy(stpcpy(stpcpy(key->texts, function.name) + 1, function.module) + 1, file);
	number = rt_trace_intern(&stacks->functions, key, size);
	return number < 0 || (size_t)number < rt_count(&stacks->traits) ||
			       rt_push(&stacks->traits, { function.kind, function.unnamed })
		       ? number
		       : -ENOMEM;
}

int rt_stacks_add_name(struct rt_stacks *stacks, const char *name)
{
	return add_function(stacks, (struct rt_function){ .name = name, .module = "" });
}

struct rt_function rt_stacks_function(const struct rt_stacks *stacks, uint32_t number)
{
	const struct function_key *key = rt_dict_key(&stacks->functions, number, NULL);
	struct rt_function_traits traits = stacks->traits.items[number];

	return (struct rt_function){ .name = key->texts,
				     .module = key->texts + key->module_at,
				     key->texts + key->file_at,
				     key->line,
				     traits.kind,
				     traits.unnamed };
}

/* A stack's key is its functions, then its process. */
struct rt_named_stack rt_stacks_stack(const struct rt_stacks *stacks, uint32_t number)
{
	size_t size;
	const uint32_t *key = rt_dict_key(&stacks->stacks, number, &size);
	size_t depth = size / sizeof(*key) - 1;

	return (struct rt_named_stack){ key[depth], key, depth };
}

static inline bool holds(const struct cached *slot, const struct cached *wanted)
{
	return slot->id == wanted->id && slot->pid == wanted->pid &&
	       slot->version == wanted->version && slot->input == wanted->input;
}

/* Returns @number, which may be an error. */
static int remember(struct cached *slot, struct cached subject, int number)
{
	subject.number = number;
	if (number >= 0)
		*slot = subject;
	return number;
}

/* Adds a function to the stack that is being made, and returns its @number or an error. */
static inline int append(struct rt_stacks *stacks, int number)
{
	return rt_push(&stacks->list, number) ? number : -ENOMEM;
}

/* @name is NULL if memory ran out. */
static int append_marker(struct rt_stacks *stacks, const char *name, const char *module)
{
	struct rt_function marker = { name, module, .kind = RT_FRAME_MARKER };

	return append(stacks, name ? add_function(stacks, marker) : -ENOMEM);
}

static int name_process(struct rt_stacks *stacks, const struct rt_names *names, uint64_t pid)
{
	char spare[32];

	snprintf(spare, sizeof(spare), "pid %" PRIu64, pid);
	return rt_stacks_add_name(stacks, rt_names_process(names, pid) ?: spare);
}

/* A slot has room for one function, so it keeps no frame that has inlined ones. */
static int append_frame(struct rt_stacks *stacks, const struct rt_names *names, struct cached *slot,
			struct cached subject)
{
	struct rt_frame frame;
	int last = 0;

	rt_names_frame(names, subject.pid, subject.id, &frame);
	for (const struct rt_location *at = frame.locations;
	     last >= 0 && at < frame.locations + frame.count; at++) {
		struct rt_function function = { at->function, frame.module,
						at->file,     stacks->by_line ? at->line : 0,
						frame.kind,   !frame.named };

		last = append(stacks, add_function(stacks, function));
	}
	return frame.count == 1 ? remember(slot, subject, last) : last;
}

static int name_stack(struct rt_stacks *stacks, const struct rt_names *names, struct cached subject,
		      const struct nt_read_stack *stack, struct rt_cursor type)
{
	struct cached *slot = &stacks->cache->processes[subject.pid % CACHED_PROCESSES];
	struct cached *frames = stacks->cache->frames;
	uint64_t salt = (subject.pid << 32) + ((uint64_t)subject.input << 24);
	int process, last;

	subject.id = 0;
	last = process = holds(slot, &subject) ? (int)slot->number
					       : remember(slot, subject,
							  name_process(stacks, names, subject.pid));
	rt_buffer_clear(&stacks->list.bytes);
	if (last >= 0 && rt_cursor_left(&type))
		last = append_marker(stacks, nt_utf16_text(&stacks->text, type), "[type]");
	if (last >= 0 && !stack->depth)
		last = append_marker(stacks, "[no stack]", "");
	for (size_t i = 0; last >= 0 && i < stack->depth; i++) {
		subject.id = stack->frames[i];
		slot = &frames[(subject.id + salt) * 0x9e3779b97f4a7c15 >> (64 - FRAME_BITS)];
		last = holds(slot, &subject) ? append(stacks, (int)slot->number)
					     : append_frame(stacks, names, slot, subject);
	}
	last = last < 0 ? last : append(stacks, process);
	return last < 0 ? last
			: rt_trace_intern(&stacks->stacks, stacks->list.items,
					  stacks->list.bytes.size);
}

int rt_stacks_take(struct rt_stacks *stacks, const struct rt_trace *trace,
		   const struct nt_read_event *event, struct rt_cursor type)
{
	const struct rt_names *names = &trace->input->names;
	uint64_t pid = event->thread->pid;
	/* Names never change 2^40 times, so a clearing gives every process a new version. */
	uint64_t version = rt_names_version(names, pid) ^ (uint64_t)stacks->clearings << 40;
	struct cached subject = { event->stack->serial, pid, version, trace->input->index + 1, 0 };
	struct cached *slot;
	int number;

	stacks->cache = stacks->cache ?: calloc(1, sizeof(*stacks->cache));
	if (!stacks->cache)
		return -ENOMEM;
	slot = rt_cursor_left(&type) ? NULL : &stacks->cache->stacks[subject.id % CACHED_STACKS];
	if (slot && holds(slot, &subject))
		return (int)slot->number;
	number = name_stack(stacks, names, subject, event->stack, type);
	return slot ? remember(slot, subject, number) : number;
}
