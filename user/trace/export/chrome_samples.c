// SPDX-License-Identifier: MIT
/*
 * A flame chart for each thread. Its edges are only as exact as the sampling, and would cut across
 * the thread's slices, so it has a track of its own.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "user/trace/export/chrome.h"
#include "user/trace/model/period.h"

#define TRACK_TID (1u << 30) /* added to the thread's */

struct frame {
	uint32_t function;
	int64_t start;
	uint64_t weight; /* the flame's, when it opened */
};

struct rt_chrome_flame {
	struct rt_chrome_place place; /* its time is where the last sample ends */
	int64_t last_start;
	uint64_t weight;		/* so far */
	rt_vector(struct frame) frames; /* those that are open, outermost first */
};

/* In whole microseconds, or viewers that add floats would find a frame outlasting its caller. */
static void put_frame(struct rt_chrome *chrome, const struct rt_chrome_flame *flame,
		      struct frame frame)
{
	struct rt_function function = rt_profile_function(chrome->profile, frame.function);
	struct rt_chrome_place place = { flame->place.pid, flame->place.tid,
					 frame.start / 1000 * 1000 };

	rt_chrome_row(chrome, 'X', place, *function.module ? function.module : "?", function.name);
	rt_json_signed(chrome->json, "dur", (flame->place.time - place.time) / 1000);
	rt_json_object(chrome->json, "args");
	rt_json_unsigned(chrome->json, rt_profile_figure_type(chrome->profile)->unit,
			 rt_profile_figure(chrome->profile, flame->weight - frame.weight));
	if (function.line) {
		rt_json_string(chrome->json, "file", function.file);
		rt_json_unsigned(chrome->json, "line", function.function_line ?: function.line);
	}
	if (function.inlined)
		rt_json_bool(chrome->json, "inlined", true);
	rt_chrome_end_row(chrome, true);
}

/* Callers come first, as of two slices with the same times the first is taken for the outer. */
static void close_frames(struct rt_chrome *chrome, struct rt_chrome_flame *flame, size_t kept)
{
	for (size_t i = kept; i < rt_count(&flame->frames); i++)
		put_frame(chrome, flame, flame->frames.items[i]);
	rt_truncate(&flame->frames, kept);
}

/* A slice goes on when only its line changes. */
static bool is_same(const struct rt_profile *profile, uint32_t one, uint32_t other)
{
	return one == other ||
	       rt_profile_function(profile, one).base == rt_profile_function(profile, other).base;
}

static size_t shared_depth(const struct rt_profile *profile, const struct rt_chrome_flame *flame,
			   struct rt_profile_stack stack)
{
	size_t depth = 0;

	while (depth < MIN(rt_count(&flame->frames), stack.depth) &&
	       is_same(profile, flame->frames.items[depth].function,
		       stack.functions[stack.depth - 1 - depth]))
		depth++;
	return depth;
}

/* Slices are written as they end, so their unit is chosen at the first sample. */
static bool may_mix_periods(const struct rt_trace *trace)
{
	for (size_t i = 0; i < trace->input_count; i++) {
		const struct rt_input *input = trace->inputs[i];
		bool differs = input->header.late_names ||
			       rt_header_period(&input->header) != trace->input->period;

		if (input != trace->input && input->header.version && differs &&
		    strcmp(rt_input_key(input, "ringtrace.SampleHz") ?: "", "0") != 0)
			return true;
	}
	return rt_schema_period(trace->input->event->schema, 0);
}

/* A CPU sample lasts until the next, unless that is late; then it lasts for one period. */
int rt_chrome_sample(struct rt_chrome *chrome, const struct rt_profile_sample *sample)
{
	struct rt_profile_stack stack = rt_profile_stack(chrome->profile, sample->stack);
	struct rt_chrome_flame *flame = rt_grow_to(&chrome->flames, sample->thread);
	struct rt_profile_thread thread = rt_profile_thread(chrome->profile, sample->thread);
	bool wait = chrome->profile->kind == RT_PROFILE_OFF_CPU;
	int64_t period = wait ? 0 : chrome->trace->period ?: RT_DEFAULT_PERIOD;
	int64_t time = MIN(MAX(sample->time, 0), INT64_MAX - 2 * period);
	int64_t start = time - (wait ? (int64_t)MIN(sample->weight, (uint64_t)time) : 0);

	if (!flame)
		return -ENOMEM;
	flame->place.pid = thread.pid;
	flame->place.tid = thread.tid + TRACK_TID;
	if (chrome->profile->period && chrome->profile->samples == 1)
		chrome->profile->mixed = may_mix_periods(chrome->trace);
	if (start - period * (chrome->trace->input->native ? 1 : RT_DOTNET_SLACK) >
	    flame->place.time)
		close_frames(chrome, flame, 0);
	flame->last_start = flame->place.time = MAX(start, flame->last_start);
	close_frames(chrome, flame, shared_depth(chrome->profile, flame, stack));
	for (size_t i = stack.depth - rt_count(&flame->frames); i--;)
		rt_push(&flame->frames, { stack.functions[i], flame->place.time, flame->weight });
	flame->weight += sample->weight;
	flame->place.time = MAX(time + period, flame->last_start);
	return flame->frames.bytes.failed ? -ENOMEM : 0;
}

int rt_chrome_end_samples(struct rt_chrome *chrome)
{
	int err = 0;

	for (uint32_t i = 0; i < rt_count(&chrome->flames); i++) {
		struct rt_profile_thread thread = rt_profile_thread(chrome->profile, i);
		struct rt_chrome_flame *flame = &chrome->flames.items[i];
		char *name;

		close_frames(chrome, flame, 0);
		rt_vector_free(&flame->frames);
		if (asprintf(&name, "%s of %s %" PRIu64,
			     rt_profile_types[chrome->profile->kind].name,
			     *thread.name ? thread.name : "thread", thread.tid) < 0) {
			err = -ENOMEM;
			continue;
		}
		rt_chrome_name(chrome, "thread_name", flame->place, name);
		free(name);
	}
	rt_vector_free(&chrome->flames);
	return err;
}
