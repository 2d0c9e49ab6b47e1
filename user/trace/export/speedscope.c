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
	size_t held;		 /* in the runs */
	rt_map(uint32_t) frames; /* by function: the first of its places that was met */
	struct rt_dict stacks;	 /* each as JSON, once for all its runs */
	rt_vector(uint32_t)
		stack_of; /* by the profile's row; rows that differ in lines share one */
	struct rt_buffer text;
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

/* Returns its index among the frames, or -ENOMEM. */
static int frame_of(struct speedscope *scope, uint32_t place)
{
	uint32_t base = rt_profile_function(scope->profile, place).base,
		 known = scope->frames.dict.count;
	int frame = rt_dict_intern(rt_map_dict(&scope->frames), &base, sizeof(base));

	if (scope->frames.dict.count > known)
		*rt_map_at(&scope->frames, frame) = place;
	return frame;
}

/* Returns its index among the stacks, or -errno. */
static int spell_stack(struct speedscope *scope, struct rt_profile_stack stack)
{
	rt_buffer_clear(&scope->text);
	rt_put(&scope->text, "[", 1);
	for (size_t i = stack.depth; i--;) {
		int frame = frame_of(scope, stack.functions[i]);
		char text[24] = { [20] = ',' }, *start = rt_digits(text + 20, frame);

		if (frame < 0)
			return frame;
		rt_put(&scope->text, start, text + 20 + (i > 0) - start);
	}
	rt_put(&scope->text, "]", 1);
	return scope->text.failed
		       ? -ENOMEM
		       : rt_trace_intern(&scope->stacks, scope->text.data, scope->text.size);
}

/* Rows are numbered as their first samples come. */
static int stack_of(struct speedscope *scope, uint32_t row)
{
	int stack;

	if (row < rt_count(&scope->stack_of))
		return (int)scope->stack_of.items[row];
	stack = spell_stack(scope, rt_profile_stack(scope->profile, row));
	return rt_push(&scope->stack_of, stack) ? stack : -ENOMEM;
}

static int gather(struct speedscope *scope, struct rt_trace *trace)
{
	struct rt_profile_sample sample;
	int err = 0;

	while (!err && rt_profile_next(scope->profile, trace, &sample)) {
		struct thread *thread = rt_grow_to(&scope->threads, sample.thread);
		int stack = thread ? stack_of(scope, sample.stack) : -ENOMEM;

		if (stack < 0)
			return stack;
		if (thread->weight && thread->stack != (uint32_t)stack)
			err = end_run(scope, thread);
		thread->stack = stack;
		thread->weight += sample.weight;
	}
	rt_each(thread, &scope->threads)
		err = err ?: end_run(scope, thread);
	return err;
}

static void put_frames(const struct speedscope *scope)
{
	rt_json_list(scope->json, "frames");
	rt_map_each(place, &scope->frames) {
		struct rt_function function = rt_profile_function(scope->profile, *place);

		rt_json_object(scope->json, NULL);
		rt_json_string(scope->json, "name", function.name);
		rt_json_string(scope->json, "file",
			       function.line ? function.file : function.module);
		if (function.line)
			rt_json_unsigned(scope->json, "line",
					 function.function_line ?: function.line);
		yajl_gen_map_close(scope->json);
	}
	yajl_gen_array_close(scope->json);
}

static void put_runs(const struct speedscope *scope, const struct rt_buffer *runs, bool weights)
{
	rt_json_list(scope->json, weights ? "weights" : "samples");
	for (struct rt_cursor in = rt_cursor(runs->data, runs->size); rt_cursor_left(&in);) {
		size_t size;
		const char *stack = rt_dict_key(&scope->stacks, rt_take_varuint(&in), &size);
		uint64_t weight = rt_take_varuint(&in);

		if (weights)
			rt_json_unsigned(scope->json, NULL,
					 rt_profile_figure(scope->profile, weight));
		else
			rt_json_raw(scope->json, NULL, stack, size);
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
	scope.profile->stacks.by_line = true;
	err = gather(&scope, conversion->trace) ?: put_file(&scope, conversion->title);
	if (!err)
		fputc('\n', out);
	yajl_gen_free(scope.json);
	rt_each(thread, &scope.threads)
		rt_buffer_free(&thread->runs);
	rt_vector_free(&scope.threads);
	rt_dict_free(&scope.stacks);
	rt_dict_free(&scope.frames.dict);
	rt_vector_free(&scope.stack_of);
	rt_buffer_free(&scope.text);
	return err;
}
