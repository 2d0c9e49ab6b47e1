// SPDX-License-Identifier: MIT
#include "user/trace/model/profile.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "bpf/frames.h"
#include "nettrace/read/values.h"
#include "user/base/strview.h"

#define IS_KERNEL 1
#define HAS_LINE 2
#define SEEN_BITS 17
#define DOTNET_FRAMES 100

const struct rt_profile_type rt_profile_types[] = {
	[RT_PROFILE_CPU] = { "cpu", "samples", "CPU samples", "Samples", "samples", "count" },
	[RT_PROFILE_OFF_CPU] = { "off-cpu", "nanoseconds", "ns off the CPU", "Nanoseconds",
				 "block_time", "nanoseconds" },
	[RT_PROFILE_ALLOC] = { "alloc", "bytes", "bytes allocated", "Bytes", "alloc_space",
			       "bytes" },
	[RT_PROFILE_LIVE] = { "live", "bytes", "bytes still held", "Bytes", "inuse_space",
			      "bytes" },
	[RT_PROFILE_EXCEPTIONS] = { "exceptions", "exceptions", "exceptions thrown", "Throws",
				    "exceptions", "count" },
	{ 0 },
};

bool rt_profile_kind_parse(const char *name, enum rt_profile_kind *kind)
{
	for (*kind = 0; rt_profile_types[*kind].name; ++*kind)
		if (rt_strview_in(rt_strview(name), rt_profile_types[*kind].name))
			return true;
	return false;
}

const struct rt_profile_type *rt_profile_figure_type(const struct rt_profile *profile)
{
	static const struct rt_profile_type cpu_time = { .name = "cpu",
							 .unit = "nanoseconds",
							 .title = "ns on the CPU",
							 .heading = "Nanoseconds" };

	return profile->mixed ? &cpu_time : &rt_profile_types[profile->kind];
}

void rt_profile_share_unit(struct rt_profile *one, struct rt_profile *other)
{
	if (one->period && other->period)
		one->mixed = other->mixed =
			one->mixed || other->mixed || one->period != other->period;
}

/* Naming is the dear part, so a cache remembers what addresses came to. */
struct rt_seen {
	uint64_t address, pid, version;
	uint32_t owner; /* 2 * its input's index, + 1 for a frame or + 2 for the process itself */
	uint32_t function;
};

/* Both names lie among the functions. */
struct thread {
	uint64_t weight;
	uint32_t process, name;
};

struct sum {
	uint64_t weight, samples;
	double variance;
};

/*
 * A function's key is its flags, name and module, and then any line and file. A stack's key is its
 * process and its functions, as their indices; its value is its sum.
 */
void rt_profile_init(struct rt_profile *profile, enum rt_profile_kind kind)
{
	*profile = (struct rt_profile){ .kind = kind,
					.stacks.value_size = sizeof(struct sum),
					.threads.value_size = sizeof(struct thread) };
}

void rt_profile_free(struct rt_profile *profile)
{
	rt_dict_free(&profile->functions);
	rt_dict_free(&profile->stacks);
	rt_dict_free(&profile->threads);
	free(profile->seen);
	rt_buffer_free(&profile->key);
	rt_buffer_free(&profile->scratch);
}

static int intern_key(struct rt_dict *table, const struct rt_buffer *key)
{
	return key->failed ? -ENOMEM : rt_trace_intern(table, key->data, key->size);
}

static int intern_function(struct rt_profile *profile, struct rt_function function)
{
	struct rt_buffer *key = &profile->scratch;

	rt_buffer_clear(key);
	rt_put_uint(key, (function.kernel ? IS_KERNEL : 0) | (function.line ? HAS_LINE : 0), 1);
	rt_put(key, function.name, strlen(function.name) + 1);
	rt_put(key, function.module, strlen(function.module) + 1);
	if (function.line) {
		rt_put_uint(key, function.line, sizeof(function.line));
		rt_put(key, function.file, strlen(function.file) + 1);
	}
	return intern_key(&profile->functions, key);
}

static int name_function(struct rt_profile *profile, const struct rt_names *names,
			 const struct rt_seen *key)
{
	struct rt_frame frame;
	const char *process;

	if (key->owner & 1) {
		rt_names_frame(names, key->pid, key->address, &frame);
		return intern_function(
			profile,
			(struct rt_function){ frame.function, frame.module, frame.kernel,
					      profile->by_line ? frame.line : 0, frame.file });
	}
	process = rt_names_process(names, key->pid);
	if (!process)
		snprintf(frame.spare, sizeof(frame.spare), "pid %" PRIu64, key->pid);
	return intern_function(
		profile, (struct rt_function){ .name = process ?: frame.spare, .module = "" });
}

static inline int find_function(struct rt_profile *profile, const struct rt_names *names,
				struct rt_seen key)
{
	uint64_t hash =
		(key.address + (key.pid << 32) + ((uint64_t)key.owner << 24)) * 0x9e3779b97f4a7c15;
	struct rt_seen *seen = &profile->seen[hash >> (64 - SEEN_BITS)];
	int function;

	if (seen->address == key.address && seen->pid == key.pid && seen->version == key.version &&
	    seen->owner == key.owner)
		return (int)seen->function;
	function = name_function(profile, names, &key);
	key.function = function;
	if (function >= 0)
		*seen = key;
	return function;
}

static int intern_name(struct rt_profile *profile, const char *name)
{
	return intern_function(profile, (struct rt_function){ .name = name, .module = "" });
}

static int intern_type(struct rt_profile *profile, struct rt_cursor type)
{
	struct rt_buffer *key = &profile->scratch;

	rt_buffer_clear(key);
	rt_put_uint(key, false, 1);
	rt_put_utf8_from_utf16(key, type);
	rt_put(key, "\0[type]", sizeof("\0[type]"));
	return intern_key(&profile->functions, key);
}

/* Interns it in @stacks. */
static int name_stack(struct rt_profile *profile, const struct rt_trace *trace,
		      const struct nt_read_event *event, struct rt_cursor type,
		      struct rt_dict *stacks)
{
	const struct rt_names *names = &trace->input->names;
	const struct nt_read_stack *stack = event->stack;
	struct rt_seen key = { .pid = event->thread->pid, .owner = 2 * trace->input->index + 2 };
	bool typed = rt_cursor_left(&type);
	int *functions, last;

	profile->seen = profile->seen ?: calloc(1 << SEEN_BITS, sizeof(key));
	rt_buffer_clear(&profile->key);
	functions = rt_buffer_extend(&profile->key,
				     (1 + typed + (stack->depth ?: 1)) * sizeof(*functions));
	if (!profile->seen || !functions)
		return -ENOMEM;
	key.version = rt_names_version(names, key.pid);
	last = *functions++ = find_function(profile, names, key);
	if (last >= 0 && typed)
		last = *functions++ = intern_type(profile, type);
	if (last >= 0 && !stack->depth)
		last = *functions = intern_name(profile, "[no stack]");
	key.owner--;
	for (size_t i = 0; last >= 0 && i < stack->depth; i++) {
		key.address = stack->frames[i];
		last = functions[i] = find_function(profile, names, key);
	}
	return last < 0 ? last : intern_key(stacks, &profile->key);
}

int rt_profile_name_stack(struct rt_profile *profile, const struct rt_trace *trace,
			  const struct nt_read_event *event)
{
	return name_stack(profile, trace, event, (struct rt_cursor){ 0 }, &profile->stacks);
}

/* @name is the thread's, or NULL if @taken has that. */
static int add_to_thread(struct rt_profile *profile, const struct rt_pending *taken,
			 const char *name)
{
	uint64_t key[] = { taken->pid, taken->tid };
	int index = rt_trace_intern(&profile->threads, key, sizeof(key)),
	    named = (int)taken->thread_name;
	struct thread *thread;

	if (index < 0)
		return index;
	thread = rt_dict_value(&profile->threads, index);
	if (name)
		named = thread->weight && !strcmp(rt_profile_function(profile, thread->name).name,
						  name)
				? (int)thread->name
				: intern_name(profile, name);
	if (named < 0)
		return named;
	thread->name = named;
	thread->process = *(const uint32_t *)rt_dict_key(&profile->stacks, taken->stack, NULL);
	thread->weight += taken->weight;
	return index;
}

/* Whether @result is no error. One that is ends the trace. */
static bool succeeds(struct rt_trace *trace, int result)
{
	if (result < 0)
		trace->error = result;
	return result >= 0;
}

static bool add(struct rt_profile *profile, struct rt_trace *trace, const struct rt_pending *taken,
		const char *thread_name, struct rt_profile_sample *sample)
{
	struct sum *sum = rt_dict_value(&profile->stacks, taken->stack);
	int thread = add_to_thread(profile, taken, thread_name);

	if (!succeeds(trace, thread))
		return false;
	*sample = (struct rt_profile_sample){ taken->time, thread, taken->stack, taken->weight,
					      taken->tag };
	sum->weight += taken->weight;
	sum->samples++;
	sum->variance += taken->variance;
	profile->broken += taken->root == RT_FRAME_BROKEN ? taken->weight : 0;
	profile->truncated += taken->root == RT_FRAME_TRUNCATED ? taken->weight : 0;
	profile->unsampled += taken->root == RT_FRAME_UNSAMPLED ? taken->weight : 0;
	profile->weight += taken->weight;
	profile->samples++;
	profile->variance += taken->variance;
	if (profile->kind == RT_PROFILE_CPU && taken->weight != profile->period) {
		profile->mixed |= profile->period != 0;
		profile->period = MAX(profile->period, taken->weight);
	}
	return true;
}

/* .NET marks no stack that it cuts; those are the ones that fill its buffer. */
static uint64_t root_of(const struct rt_input *input, const struct nt_read_stack *stack)
{
	if (!input->native && stack->depth == DOTNET_FRAMES)
		return RT_FRAME_TRUNCATED;
	return stack->depth ? stack->frames[stack->depth - 1] : 0;
}

/* Whether the event is of the profile's kind. */
static bool weigh(enum rt_profile_kind kind, const struct rt_trace *trace,
		  const struct nt_read_event *event, struct rt_hooked *what)
{
	if (kind == RT_PROFILE_CPU || kind == RT_PROFILE_OFF_CPU) {
		what->weight = kind == RT_PROFILE_CPU ? trace->period : trace->blocked;
		return what->weight;
	}
	return trace->hooked ==
		       (kind == RT_PROFILE_EXCEPTIONS ? RT_HOOKED_THROW : RT_HOOKED_ALLOC) &&
	       !trace->only_names && rt_hooked_read(what, trace->hooked, event);
}

bool rt_profile_take(struct rt_profile *profile, struct rt_trace *trace,
		     const struct nt_read_event *event, struct rt_profile_sample *sample)
{
	bool live = profile->kind == RT_PROFILE_LIVE;
	struct rt_hooked what = { 0 };
	struct rt_pending taken;
	int stack, name;

	if (!weigh(profile->kind, trace, event, &what))
		return false;
	stack = name_stack(profile, trace, event, what.type,
			   live ? &trace->held.stacks : &profile->stacks);
	if (!succeeds(trace, stack))
		return false;
	taken = (struct rt_pending){ event->time,
				     what.weight,
				     rt_trace_pid(trace, event->thread->pid),
				     event->thread->tid,
				     root_of(trace->input, event->stack),
				     .stack = stack,
				     .tag = profile->tag,
				     .variance = (float)what.variance };
	if (!live)
		return add(profile, trace, &taken, event->thread->name ?: "", sample);
	taken.thread_name = name = intern_name(profile, event->thread->name ?: "");
	succeeds(trace, name < 0 ? name : rt_held_add(trace, event, what.block, &taken));
	return false;
}

bool rt_profile_take_held(struct rt_profile *profile, struct rt_trace *trace,
			  struct rt_profile_sample *sample)
{
	const struct rt_pending *held =
		profile->kind == RT_PROFILE_LIVE ? rt_held_next(trace) : NULL;
	struct rt_pending taken;
	const void *key;
	size_t size;
	int stack;

	if (!held)
		return false;
	taken = *held;
	key = rt_dict_key(&trace->held.stacks, held->stack, &size);
	taken.stack = stack = rt_trace_intern(&profile->stacks, key, size);
	return succeeds(trace, stack) && add(profile, trace, &taken, NULL, sample);
}

bool rt_profile_next(struct rt_profile *profile, struct rt_trace *trace,
		     struct rt_profile_sample *sample)
{
	const struct nt_read_event *event;

	while (!trace->held.given && (event = rt_trace_next(trace)))
		if (rt_profile_take(profile, trace, event, sample))
			return true;
	return rt_profile_take_held(profile, trace, sample);
}

void rt_profile_read(struct rt_profile *profile, struct rt_trace *trace)
{
	struct rt_profile_sample sample;

	while (rt_profile_next(profile, trace, &sample))
		continue;
}

struct rt_profile_thread rt_profile_thread(const struct rt_profile *profile, uint32_t index)
{
	const uint64_t *key = rt_dict_key(&profile->threads, index, NULL);
	const struct thread *thread = rt_dict_value(&profile->threads, index);

	return (struct rt_profile_thread){ key[0], key[1],
					   rt_profile_function(profile, thread->process).name,
					   rt_profile_function(profile, thread->name).name,
					   thread->weight };
}

struct rt_function rt_profile_function(const struct rt_profile *profile, uint32_t index)
{
	const char *key = rt_dict_key(&profile->functions, index, NULL);
	struct rt_function function = { key + 1, strchr(key + 1, 0) + 1, *key & IS_KERNEL, 0, "" };

	if (*key & HAS_LINE) {
		const char *rest = strchr(function.module, 0) + 1;

		memcpy(&function.line, rest, sizeof(function.line));
		function.file = rest + sizeof(function.line);
	}
	return function;
}

struct rt_profile_stack rt_profile_stack(const struct rt_profile *profile, uint32_t index)
{
	size_t size;
	const uint32_t *key = rt_dict_key(&profile->stacks, index, &size);
	const struct sum *sum = rt_dict_value(&profile->stacks, index);

	return (struct rt_profile_stack){ .process = rt_profile_function(profile, *key).name,
					  .functions = key + 1,
					  .depth = size / sizeof(*key) - 1,
					  .weight = sum->weight,
					  .process_function = *key,
					  .samples = sum->samples,
					  .variance = sum->variance };
}

static int hotter_first(const void *left, const void *right)
{
	const struct rt_hot *a = left, *b = right;

	return RT_ORDER(b->self, a->self) ?: RT_ORDER(b->total, a->total) ?: RT_ORDER(a->function, b->function);
}

/* Every thread blocks in the scheduler, so there the program's last function counts as the leaf. */
uint32_t rt_profile_leaf(const struct rt_profile *profile, struct rt_profile_stack stack)
{
	for (size_t i = 0; profile->kind == RT_PROFILE_OFF_CPU && i < stack.depth; i++)
		if (!rt_profile_function(profile, stack.functions[i]).kernel)
			return stack.functions[i];
	return stack.functions[0];
}

struct rt_hot *rt_profile_hottest(const struct rt_profile *profile, size_t *count)
{
	struct rt_hot *hot = calloc(profile->functions.count + 1, sizeof(*hot));

	if (!hot)
		return NULL;
	/* For now @function holds the last stack that the function was counted in, + 1. */
	for (uint32_t index = 0; index < profile->stacks.count; index++) {
		struct rt_profile_stack stack = rt_profile_stack(profile, index);
		struct rt_hot *leaf = &hot[rt_profile_leaf(profile, stack)];

		leaf->self += stack.weight;
		leaf->variance += stack.variance;
		for (size_t i = 0; i < stack.depth; i++) {
			struct rt_hot *function = &hot[stack.functions[i]];

			if (function->function != index + 1)
				function->total += stack.weight;
			function->function = index + 1;
		}
	}
	*count = 0;
	for (uint32_t index = 0; index < profile->functions.count; index++) {
		hot[index].function = index;
		if (hot[index].total)
			hot[(*count)++] = hot[index];
	}
	qsort(hot, *count, sizeof(*hot), hotter_first);
	return hot;
}
