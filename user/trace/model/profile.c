// SPDX-License-Identifier: MIT
#include "user/trace/model/profile.h"

#include <sys/param.h>

#include "user/base/strview.h"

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

int rt_profile_match(struct rt_profile *one, struct rt_profile *other)
{
	one->period = one->period ?: other->period;
	other->period = other->period ?: one->period;
	one->mixed = other->mixed = one->mixed || other->mixed || one->period != other->period;
	return rt_functions_share_overloads(&one->stacks.table, &other->stacks.table);
}

void rt_profile_free(struct rt_profile *profile)
{
	rt_stacks_free(&profile->stacks);
	rt_vector_free(&profile->rows);
	rt_vector_free(&profile->row_of);
	rt_vector_free(&profile->line_weights);
	rt_dict_free(&profile->threads.dict);
}

/* Whether @result is no error. One that is ends the trace. */
static bool succeeds(struct rt_trace *trace, int result)
{
	if (result < 0)
		trace->error = result;
	return result >= 0;
}

/* Its index, or -ENOMEM. */
static int find_row(struct rt_profile *profile, uint32_t stack)
{
	uint32_t *known = rt_grow_to(&profile->row_of, stack);

	if (known && !*known && rt_push(&profile->rows, { .stack = stack }))
		*known = rt_count(&profile->rows);
	return known && *known ? (int)*known - 1 : -ENOMEM;
}

/* A stack comes first, so an unused slot's function 0 is some process's name. */
static int name_thread(struct rt_profile *profile, const struct nt_read_thread *thread)
{
	uint32_t *recent = &profile->recent_names[(uint8_t)thread->tid];
	int name = (int)*recent;

	if (strcmp(rt_functions_name(&profile->stacks.table, name), thread->name) != 0)
		name = rt_functions_add_name(&profile->stacks.table, thread->name, "",
					     RT_FRAME_NATIVE);
	*recent = MAX(name, 0);
	return name;
}

static bool add(struct rt_profile *profile, struct rt_trace *trace, const struct rt_pending *taken,
		struct rt_profile_sample *sample)
{
	uint64_t key[] = { taken->pid, taken->tid };
	int index = rt_trace_intern(rt_map_dict(&profile->threads), key, sizeof(key));
	int row = index < 0 ? index : find_row(profile, taken->stack);
	struct rt_thread_sum *thread = rt_map_at(&profile->threads, index);
	struct rt_profile_row *sum;

	if (!succeeds(trace, row))
		return false;
	*sample = (struct rt_profile_sample){ taken->time, index, row, taken->weight, taken->tag };
	*thread = (struct rt_thread_sum){ thread->weight + taken->weight,
					  rt_stacks_stack(&profile->stacks, taken->stack).process,
					  taken->thread_name };
	sum = &profile->rows.items[row];
	sum->weight += taken->weight;
	sum->samples++;
	if (taken->line)
		profile->line_weights.items[taken->line - 1] += taken->weight;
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
		  const struct nt_read_event *event, struct rt_pending *what,
		  struct rt_cursor *type)
{
	if (kind == RT_PROFILE_CPU || kind == RT_PROFILE_OFF_CPU) {
		what->weight = kind == RT_PROFILE_CPU ? trace->period : trace->blocked;
		return what->weight;
	}
	return trace->role == (kind == RT_PROFILE_EXCEPTIONS ? RT_ROLE_THROW : RT_ROLE_ALLOC) &&
	       !trace->only_names &&
	       rt_hooked_read(what, type, trace->role == RT_ROLE_ALLOC, event,
			      trace->input->header.pointer_size);
}

/* As a pending sample's @line, or -errno. The frame is the one of rt_profile_leaf(). */
static int take_line(struct rt_profile *profile, const struct rt_trace *trace,
		     const struct nt_read_event *event)
{
	size_t depth = 0;
	int number;

	while (profile->kind == RT_PROFILE_OFF_CPU && depth < event->stack->depth &&
	       rt_address_kind(event->stack->frames[depth]) == RT_FRAME_KERNEL)
		depth++;
	if (depth == event->stack->depth)
		return 0;
	number = rt_stacks_take_line(&profile->stacks, trace, event, depth);
	if (number < 0)
		return number;
	return rt_grow_to(&profile->line_weights, number) ? number + 1 : -ENOMEM;
}

bool rt_profile_take(struct rt_profile *profile, struct rt_trace *trace,
		     const struct nt_read_event *event, struct rt_profile_sample *sample)
{
	struct rt_pending taken = { event->time, .tid = event->thread->tid, .tag = profile->tag };
	struct rt_cursor type = { 0 };
	int stack, name, line = 0;

	if (!weigh(profile->kind, trace, event, &taken, &type))
		return false;
	stack = rt_stacks_take(&profile->stacks, trace, event, type);
	name = stack < 0 ? stack : name_thread(profile, event->thread);
	if (name >= 0 && profile->weighs_lines && profile->stacks.table.any_line)
		line = take_line(profile, trace, event);
	if (!succeeds(trace, name) || !succeeds(trace, line))
		return false;
	taken.pid = rt_trace_pid(trace, event->thread->pid);
	taken.root = root_of(trace->input, event->stack);
	taken.stack = stack;
	taken.thread_name = name;
	taken.line = line;
	if (profile->kind != RT_PROFILE_LIVE)
		return add(profile, trace, &taken, sample);
	succeeds(trace, rt_held_add(trace, event, &taken));
	return false;
}

bool rt_profile_take_held(struct rt_profile *profile, struct rt_trace *trace,
			  struct rt_profile_sample *sample)
{
	const struct rt_pending *held =
		profile->kind == RT_PROFILE_LIVE ? rt_held_next(trace) : NULL;

	return held && add(profile, trace, held, sample);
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
	const uint64_t *key = rt_dict_key(&profile->threads.dict, index, NULL);
	const struct rt_thread_sum *thread = rt_map_at(&profile->threads, index);

	return (struct rt_profile_thread){
		key[0], key[1], rt_functions_name(&profile->stacks.table, thread->process),
		rt_functions_name(&profile->stacks.table, thread->name), thread->weight
	};
}

struct rt_profile_stack rt_profile_stack(const struct rt_profile *profile, uint32_t index)
{
	const struct rt_profile_row *row = &profile->rows.items[index];
	struct rt_named_stack stack = rt_stacks_stack(&profile->stacks, row->stack);

	return (struct rt_profile_stack){ rt_functions_name(&profile->stacks.table, stack.process),
					  stack.functions,
					  stack.depth,
					  row->weight,
					  row->samples,
					  row->variance };
}
