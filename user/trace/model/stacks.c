// SPDX-License-Identifier: MIT
#include "user/trace/model/stacks.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "nettrace/read/values.h"
#include "user/base/strview.h"

#define FIRST_FRAME_BITS 14 /* until half as many frames have been named */
#define FRAME_BITS 17
#define WAYS 8 /* slots that a frame may be in */
#define CACHED_STACKS (1 << 14)
#define CACHED_PROCESSES 1024
#define WITH_LINES (1ull << 63) /* in a version */
#define INLINED (1 << 30) /* in a frame's number, which saves most frames a look at their note */

/* A frame's address or a stack's serial, all else that its names depend on, and the answer. */
struct cached {
	uint64_t id, pid, version;
	uint32_t input; /* its index + 1, so that an empty slot matches nothing */
	uint32_t number;
};

/* Naming is the costly part, so each slot remembers the last answer that fell to it. */
struct rt_name_cache {
	struct cached frames[1 << FRAME_BITS], stacks[CACHED_STACKS], processes[CACHED_PROCESSES];
	uint64_t misses; /* of @frames */
};

void rt_stacks_clear(struct rt_stacks *stacks)
{
	rt_functions_free(&stacks->table);
	rt_dict_free(&stacks->stacks);
	stacks->clearings++;
}

void rt_stacks_free(struct rt_stacks *stacks)
{
	rt_stacks_clear(stacks);
	free(stacks->cache);
	rt_vector_free(&stacks->list);
	rt_buffer_free(&stacks->text);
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

/* Adds a function to the stack that is being made, then those that it is in. 0 or -errno. */
static inline int append(struct rt_stacks *stacks, int number)
{
	uint32_t next;

	if (number < 0)
		return number;
	if (!(number & INLINED))
		return rt_push(&stacks->list, number) ? 0 : -ENOMEM;
	for (next = number - INLINED + 1; next && rt_push(&stacks->list, next - 1);)
		next = stacks->table.notes.items[next - 1].outer;
	return next ? -ENOMEM : 0;
}

/* @name is NULL if memory ran out. */
static int append_marker(struct rt_stacks *stacks, const char *name, const char *module)
{
	return name ? append(stacks,
			     rt_functions_add_name(&stacks->table, name, module, RT_FRAME_MARKER))
		    : -ENOMEM;
}

static int name_process(struct rt_stacks *stacks, const struct rt_names *names,
			struct cached subject)
{
	struct cached *slot = &stacks->cache->processes[subject.pid % CACHED_PROCESSES];
	char spare[32];

	subject.id = 0;
	if (holds(slot, &subject))
		return (int)slot->number;
	snprintf(spare, sizeof(spare), "pid %" PRIu64, subject.pid);
	return remember(slot, subject,
			rt_functions_add_name(&stacks->table,
					      rt_names_process(names, subject.pid) ?: spare, "",
					      RT_FRAME_NATIVE));
}

/* Asked of every frame that is named, for which a pattern is too slow. */
static bool ends_in(const char *text, const char *ending)
{
	return !strcmp(strrchr(text, '.') ?: "", ending);
}

/* In C, main.cold is a part of main. In Go it is the function cold of the package main. */
static bool is_go(const struct rt_names *names, const struct nt_read_event *event,
		  const struct rt_frame *frame)
{
	struct rt_frame other;

	if (ends_in(frame->locations->file, ".go"))
		return true;
	if (!ends_in(rt_frame_function(frame), ".cold"))
		return false;
	for (size_t i = event->stack->depth; i--;) {
		rt_names_frame(names, event->thread->pid, event->stack->frames[i], &other);
		if (!strcmp(other.module, frame->module) &&
		    rt_strview_matches(rt_strview("runtime.*"), rt_frame_function(&other)))
			return true;
	}
	return false;
}

/* The number of a frame's innermost function, perhaps with INLINED; or -errno. */
static int add_frame(struct rt_stacks *stacks, const struct rt_trace *trace,
		     const struct nt_read_event *event, const struct cached *subject)
{
	struct rt_frame_detail detail = { trace->filter.no_inline, subject->version & WITH_LINES,
					  .address = stacks->by_address ? subject->id : 0 };
	struct rt_frame frame;
	int number;

	rt_names_frame(&trace->input->names, subject->pid, subject->id, &frame);
	detail.whole_name = is_go(&trace->input->names, event, &frame);
	number = rt_functions_add_frame(&stacks->table, &frame, detail);
	return number >= 0 && stacks->table.notes.items[number].outer ? number | INLINED : number;
}

/* The first of a frame's slots. A short trace touches only the first pages of the cache. */
static inline size_t first_slot(const struct rt_name_cache *cache, const struct cached *subject)
{
	uint64_t salt = (subject->pid << 32) + ((uint64_t)subject->input << 24) +
			(subject->version & WITH_LINES);
	int bits = cache->misses < 1 << (FIRST_FRAME_BITS - 1) ? FIRST_FRAME_BITS : FRAME_BITS;

	return (subject->id + salt) * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/* As add_frame(), through the cache. If all of the frame's slots are taken, any one makes way. */
static __attribute__((noinline)) int name_frame(struct rt_stacks *stacks,
						const struct rt_trace *trace,
						const struct nt_read_event *event,
						struct cached subject)
{
	struct rt_name_cache *cache = stacks->cache;
	size_t first = first_slot(cache, &subject), way = 0;

	for (; way < WAYS && cache->frames[first ^ way].input; way++) {
		struct cached *slot = &cache->frames[first ^ way];

		if (holds(slot, &subject))
			return (int)slot->number;
		/* Each new symbol outdates its process's slots, which must not grow the cache. */
		if (slot->id == subject.id && slot->pid == subject.pid &&
		    slot->input == subject.input &&
		    !((slot->version ^ subject.version) & WITH_LINES))
			return remember(slot, subject, add_frame(stacks, trace, event, &subject));
	}
	if (++cache->misses == 1 << (FIRST_FRAME_BITS - 1)) /* they all move */
		memset(cache->frames, 0, sizeof(*cache->frames) << FIRST_FRAME_BITS);
	return remember(&cache->frames[first ^ (way < WAYS ? way : cache->misses % WAYS)], subject,
			add_frame(stacks, trace, event, &subject));
}

static int name_stack(struct rt_stacks *stacks, const struct rt_trace *trace,
		      const struct nt_read_event *event, struct cached subject,
		      struct rt_cursor type)
{
	int process = name_process(stacks, &trace->input->names, subject), err = MIN(process, 0);

	rt_buffer_clear(&stacks->list.bytes);
	if (!err && rt_cursor_left(&type))
		err = append_marker(stacks, nt_utf16_text(&stacks->text, type), "[type]");
	if (!err && !event->stack->depth)
		err = append_marker(stacks, "[no stack]", "");
	for (size_t i = 0; !err && i < event->stack->depth; i++) {
		const struct cached *slot;

		subject.id = event->stack->frames[i];
		slot = &stacks->cache->frames[first_slot(stacks->cache, &subject)];
		err = append(stacks, holds(slot, &subject)
					     ? (int)slot->number
					     : name_frame(stacks, trace, event, subject));
	}
	err = err ?: append(stacks, process);
	return err ?: rt_trace_intern(&stacks->stacks, stacks->list.items, stacks->list.bytes.size);
}

static struct cached subject_of(const struct rt_stacks *stacks, const struct rt_trace *trace,
				const struct nt_read_event *event, bool lines)
{
	uint64_t pid = event->thread->pid;
	/* Names never change 2^40 times, so a clearing gives every process a new version. */
	uint64_t salt = (uint64_t)stacks->clearings << 40 | (lines ? WITH_LINES : 0);
	uint64_t version = rt_names_version(&trace->input->names, pid) ^ salt;

	return (struct cached){ event->stack->serial, pid, version, trace->input->index + 1, 0 };
}

int rt_stacks_take(struct rt_stacks *stacks, const struct rt_trace *trace,
		   const struct nt_read_event *event, struct rt_cursor type)
{
	struct cached subject = subject_of(stacks, trace, event, stacks->by_line), *slot;
	int number;

	stacks->cache = stacks->cache ?: calloc(1, sizeof(*stacks->cache));
	if (!stacks->cache)
		return -ENOMEM;
	slot = rt_cursor_left(&type) ? NULL : &stacks->cache->stacks[subject.id % CACHED_STACKS];
	if (slot && holds(slot, &subject))
		return (int)slot->number;
	number = name_stack(stacks, trace, event, subject, type);
	return slot ? remember(slot, subject, number) : number;
}

int rt_stacks_take_line(struct rt_stacks *stacks, const struct rt_trace *trace,
			const struct nt_read_event *event, size_t depth)
{
	struct cached subject = subject_of(stacks, trace, event, true);
	int number;

	subject.id = event->stack->frames[depth];
	number = name_frame(stacks, trace, event, subject);
	return number < 0 ? number : number & ~INLINED;
}
