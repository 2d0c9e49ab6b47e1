// SPDX-License-Identifier: MIT
/* speedscope's own format: for each thread, its samples in time order. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "user/base/cursor.h"
#include "user/include/ringtrace.h"
#include "user/trace/export/export.h"
#include "user/trace/model/json.h"

/* Samples that follow each other with one stack make a run. */
struct thread {
	struct rt_buffer runs; /* the stack and weight of each, as varuints */
	uint32_t stack;	       /* of the open run */
	uint64_t weight;
};

struct speedscope {
	yajl_gen json;
	struct rt_profile *profile;
	rt_vector(struct thread) threads;
	size_t held;		   /* in the runs */
	struct rt_dict frames;	   /* by function */
	struct rt_buffer stacks;   /* each as JSON, once for all its runs */
	rt_vector(size_t) offsets; /* into @stacks */
};

static int end_run(struct speedscope *scope, struct thread *thread)
{
	scope->held -= thread->runs.size;
	rt_put_varuint(&thread->runs, thread->stack);
	rt_put_varuint(&thread->runs, thread->weight);
	scope->held += thread->runs.size;
	thread->weight = 0;
	return thread->runs.failed ? -ENOMEM : scope->held > RT_TRACE_MAX_TABLE_BYTES ? -E2BIG : 0;
}

static int gather(struct speedscope *scope, struct rt_trace *trace)
{
	struct rt_profile_sample sample;
	int err = 0;

	while (!err && rt_profile_next(scope->profile, trace, &sample)) {
		struct thread *thread = rt_grow_to(&scope->threads, sample.thread);

		if (!thread)
			return -ENOMEM;
		if (thread->weight && thread->stack != sample.stack)
			err = end_run(scope, thread);
		thread->stack = sample.stack;
		thread->weight += sample.weight;
	}
	rt_each(thread, &scope->threads)
		err = err ?: end_run(scope, thread);
	return err;
}

static int spell_stacks(struct speedscope *scope)
{
	for (uint32_t row = 0; row < rt_count(&scope->profile->rows); row++) {
		struct rt_profile_stack stack = rt_profile_stack(scope->profile, row);

		rt_push(&scope->offsets, scope->stacks.size);
		rt_put(&scope->stacks, "[", 1);
		for (size_t i = stack.depth; i--;) {
			int frame = rt_dict_intern(&scope->frames, &stack.functions[i],
						   sizeof(*stack.functions));
			char text[24] = { [20] = ',' }, *start = rt_digits(text + 20, frame);

			if (frame < 0)
				return frame;
			rt_put(&scope->stacks, start, text + 20 + (i > 0) - start);
		}
		rt_put(&scope->stacks, "]", 1);
	}
	rt_push(&scope->offsets, scope->stacks.size);
	return scope->stacks.failed || scope->offsets.bytes.failed ? -ENOMEM : 0;
}

static void put_frames(const struct speedscope *scope)
{
	rt_json_list(scope->json, "frames");
	for (uint32_t i = 0; i < scope->frames.count; i++) {
		const uint32_t *index = rt_dict_key(&scope->frames, i, NULL);
		struct rt_function function = rt_profile_function(scope->profile, *index);

		rt_json_object(scope->json, NULL);
		rt_json_string(scope->json, "name", function.name);
		rt_json_string(scope->json, "file", function.module);
		yajl_gen_map_close(scope->json);
	}
	yajl_gen_array_close(scope->json);
}

static void put_runs(const struct speedscope *scope, const struct rt_buffer *runs, bool weights)
{
	rt_json_list(scope->json, weights ? "weights" : "samples");
	for (struct rt_cursor in = rt_cursor(runs->data, runs->size); rt_cursor_left(&in);) {
		const size_t *offset = &scope->offsets.items[rt_take_varuint(&in)];
		uint64_t weight = rt_take_varuint(&in);

		if (weights)
			rt_json_unsigned(scope->json, NULL,
					 rt_profile_figure(scope->profile, weight));
		else
			rt_json_raw(scope->json, NULL, (char *)scope->stacks.data + offset[0],
				    offset[1] - offset[0]);
	}
	yajl_gen_array_close(scope->json);
}

static int put_thread(const struct speedscope *scope, uint32_t index)
{
	struct rt_profile_thread thread = rt_profile_thread(scope->profile, index);
	const char *unit = rt_profile_figure_type(scope->profile)->unit;
	bool known = !strcmp(unit, "nanoseconds") || !strcmp(unit, "bytes");
	char *name;

	if (asprintf(&name, "%s (%" PRIu64 "): %s (%" PRIu64 ")", thread.process, thread.pid,
		     *thread.name ? thread.name : "thread", thread.tid) < 0)
		return -ENOMEM;
	rt_json_object(scope->json, NULL);
	rt_json_string(scope->json, "type", "sampled");
	rt_json_string(scope->json, "name", name);
	rt_json_string(scope->json, "unit", known ? unit : "none");
	rt_json_unsigned(scope->json, "startValue", 0);
	rt_json_unsigned(scope->json, "endValue", rt_profile_figure(scope->profile, thread.weight));
	put_runs(scope, &scope->threads.items[index].runs, false);
	put_runs(scope, &scope->threads.items[index].runs, true);
	yajl_gen_map_close(scope->json);
	free(name);
	return 0;
}

static int put_file(const struct speedscope *scope, const char *title)
{
	yajl_gen json = scope->json;
	uint32_t busiest = 0;
	int err = 0;

	rt_json_object(json, NULL);
	rt_json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	rt_json_string(json, "exporter", "ringtrace " RINGTRACE_VERSION);
	rt_json_string(json, "name", title);
	rt_json_object(json, "shared");
	put_frames(scope);
	yajl_gen_map_close(json);
	rt_json_list(json, "profiles");
	for (uint32_t i = 0; !err && i < rt_count(&scope->threads); i++) {
		if (rt_profile_thread(scope->profile, i).weight >
		    rt_profile_thread(scope->profile, busiest).weight)
			busiest = i;
		err = put_thread(scope, i);
	}
	yajl_gen_array_close(json);
	rt_json_unsigned(json, "activeProfileIndex", busiest);
	yajl_gen_map_close(json);
	return err;
}

int rt_export_speedscope(FILE *out, const struct rt_conversion *conversion)
{
	struct speedscope scope = { rt_json_open(out), .profile = conversion->profile };
	int err;

	if (!scope.json)
		return -ENOMEM;
	err = gather(&scope, conversion->trace) ?: spell_stacks(&scope);
	err = err ?: put_file(&scope, conversion->title);
	if (!err)
		fputc('\n', out);
	yajl_gen_free(scope.json);
	rt_each(thread, &scope.threads)
		rt_buffer_free(&thread->runs);
	rt_vector_free(&scope.threads);
	rt_buffer_free(&scope.stacks);
	rt_dict_free(&scope.frames);
	rt_vector_free(&scope.offsets);
	return err;
}
