// SPDX-License-Identifier: MIT
/*
 * A flame chart for each thread. Its edges are only as exact as the sampling, and would cut across
 * the thread's slices, so it has a track of its own.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "user/export/chrome.h"

#define TRACK_TID (1u << 30) /* added to the thread's */

struct flame {
	struct rt_chrome_place place; /* its time is where the last sample ends */
	int64_t last_start;
	uint64_t weight;	 /* so far */
	struct nt_buffer frames; /* those that are open, outermost first */
};

struct frame {
	uint32_t function;
	uint64_t weight; /* the flame's, when it opened */
};

static size_t depth_of(const struct flame *flame)
{
	return flame->frames.size / sizeof(struct frame);
}

static void put_edge(struct rt_chrome *chrome, char phase, const struct flame *flame,
		     uint32_t index)
{
	struct rt_function function = rt_profile_function(chrome->profile, index);

	rt_chrome_row(chrome, phase, flame->place, *function.module ? function.module : "?",
		      function.name);
}

static void close_frames(struct rt_chrome *chrome, struct flame *flame, size_t kept)
{
	for (; depth_of(flame) > kept; flame->frames.size -= sizeof(struct frame)) {
		const struct frame *frame =
			(struct frame *)flame->frames.data + depth_of(flame) - 1;

		put_edge(chrome, 'E', flame, frame->function);
		fprintf(chrome->out, ",\"args\":{\"%s\":%" PRIu64 "}}",
			rt_profile_types[chrome->profile->kind].unit,
			flame->weight - frame->weight);
	}
}

static int open_frames(struct rt_chrome *chrome, struct flame *flame, struct rt_stack stack)
{
	while (depth_of(flame) < stack.depth) {
		struct frame frame = { stack.functions[stack.depth - 1 - depth_of(flame)],
				       flame->weight };

		nt_put(&flame->frames, &frame, sizeof(frame));
		if (flame->frames.failed)
			return -ENOMEM;
		put_edge(chrome, 'B', flame, frame.function);
		fputc('}', chrome->out);
	}
	return 0;
}

static size_t shared_depth(const struct flame *flame, struct rt_stack stack)
{
	const struct frame *frames = (struct frame *)flame->frames.data;
	size_t depth = 0;

	while (depth < MIN(depth_of(flame), stack.depth) &&
	       frames[depth].function == stack.functions[stack.depth - 1 - depth])
		depth++;
	return depth;
}

static struct flame *flame_of(struct rt_chrome *chrome, uint32_t index)
{
	if (index == chrome->flames.size / sizeof(struct flame)) {
		struct rt_thread thread = rt_profile_thread(chrome->profile, index);
		struct flame flame = { .place = { thread.pid, thread.tid + TRACK_TID, 0 } };

		nt_put(&chrome->flames, &flame, sizeof(flame));
	}
	return chrome->flames.failed ? NULL : (struct flame *)chrome->flames.data + index;
}

/* A CPU sample lasts until the next, if that comes within two periods; else for one. */
int rt_chrome_sample(struct rt_chrome *chrome, const struct rt_sample *sample)
{
	struct rt_stack stack = rt_profile_stack(chrome->profile, sample->stack);
	struct flame *flame = flame_of(chrome, sample->thread);
	bool wait = chrome->profile->kind == RT_PROFILE_OFF_CPU;
	int64_t period = wait ? 0 : (int64_t)rt_sample_period(chrome->trace->input);
	int64_t time = MIN(MAX(sample->time, 0), INT64_MAX - 2 * period);
	int64_t start = time - (wait ? (int64_t)MIN(sample->weight, (uint64_t)time) : 0);
	int err;

	if (!flame)
		return -ENOMEM;
	if (start - period > flame->place.time)
		close_frames(chrome, flame, 0);
	flame->last_start = flame->place.time = MAX(start, flame->last_start);
	close_frames(chrome, flame, shared_depth(flame, stack));
	err = open_frames(chrome, flame, stack);
	flame->weight += sample->weight;
	flame->place.time = MAX(time + period, flame->last_start);
	return err;
}

int rt_chrome_end_samples(struct rt_chrome *chrome)
{
	int err = 0;

	for (uint32_t i = 0; i < chrome->flames.size / sizeof(struct flame); i++) {
		struct rt_thread thread = rt_profile_thread(chrome->profile, i);
		struct flame *flame = (struct flame *)chrome->flames.data + i;
		char *name;

		close_frames(chrome, flame, 0);
		nt_buffer_free(&flame->frames);
		if (asprintf(&name, "%s of %s %" PRIu64,
			     rt_profile_types[chrome->profile->kind].name,
			     *thread.name ? thread.name : "thread", thread.tid) < 0) {
			err = -ENOMEM;
			continue;
		}
		rt_chrome_name(chrome, "thread_name", flame->place, name);
		free(name);
	}
	nt_buffer_free(&chrome->flames);
	return err;
}
