// SPDX-License-Identifier: MIT
#include "user/session/sources/event_stacks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void rt_event_stacks_begin_pass(struct rt_event_stacks *stacks, struct rt_profile_source *profile,
				const struct ring_span *span)
{
	stacks->profile = profile;
	stacks->not_before = span->from.ns;
	rt_jit_begin_pass(stacks->jit, span->to.ns);
	/* Since the last pass, other code may have come to the same addresses. */
	rt_dict_free(&stacks->seen.dict);
	rt_dict_free(&stacks->named.dict);
}

bool rt_event_stacks_take(struct rt_event_stacks *stacks, struct nt_event *event)
{
	const uint64_t *words = event->payload;
	uint64_t depth = event->size >= sizeof(*words) ? rt_atomic_load(words, RELAXED) : 0;

	if (!stacks->sample)
		stacks->sample = malloc(sizeof(*stacks->sample) + RT_EVENT_FRAMES * sizeof(*words));
	if (!stacks->sample || !depth || depth > RT_EVENT_FRAMES ||
	    depth >= event->size / sizeof(*words))
		return false;
	event->stack = memcpy(stacks->sample->frames, words + 1, depth * sizeof(*words));
	event->depth = depth;
	/* Its names are written 1 ns earlier, which must still be in this pass. */
	event->time = MAX(event->time, stacks->not_before + 1);
	event->payload = words + 1 + depth;
	event->size -= (1 + depth) * sizeof(*words);
	return true;
}

/* Only a stack with a new address is submitted, so that a flood of events costs no CPU sample. */
static void submit(struct rt_event_stacks *stacks, const struct nt_event *event, uint64_t time)
{
	size_t size = event->depth * sizeof(*event->stack);
	bool is_new = false;

	if (!rt_is_earliest(&stacks->seen, event->stack, size, time))
		return;
	for (uint32_t i = 0; i < event->depth; i++)
		is_new |= rt_is_earliest(&stacks->named, &event->stack[i], sizeof(*event->stack),
					 time);
	if (!is_new)
		return;
	*stacks->sample = (struct rt_sample){ .time = time,
					      .pid = event->pid,
					      .tid = event->tid,
					      .cpu = event->cpu,
					      .kind = RT_SAMPLE_NAMES,
					      .user_depth = event->depth };
	rt_profile_source_submit(stacks->profile, stacks->sample, sizeof(*stacks->sample) + size);
}

void rt_event_stacks_name(struct rt_event_stacks *stacks, const struct nt_event *event)
{
	uint64_t time = event->time - 1;

	submit(stacks, event, time);
	if (stacks->profile->profiler)
		rt_jit_need(&stacks->profile->jits, stacks->jit, event, time);
}

void rt_event_stacks_describe(struct rt_event_stacks *stacks, uint32_t pid, struct rt_cursor in)
{
	size_t size = sizeof(struct rt_sample) + rt_cursor_left(&in);
	struct rt_sample *notice = malloc(size);

	if (!notice)
		return;
	*notice = (struct rt_sample){ .pid = pid, .kind = RT_SAMPLE_FUNCTION };
	memcpy(notice->frames, in.at, rt_cursor_left(&in));
	rt_profile_source_submit(stacks->profile, notice, size);
	free(notice);
}

void rt_event_stacks_free(struct rt_event_stacks *stacks)
{
	rt_jit_end(stacks->jit);
	rt_dict_free(&stacks->seen.dict);
	rt_dict_free(&stacks->named.dict);
	free(stacks->sample);
}
