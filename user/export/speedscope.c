// SPDX-License-Identifier: MIT
/* speedscope's own format: for each thread, its samples in time order. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "nettrace/read_cursor.h"
#include "user/analysis/text.h"
#include "user/export/export.h"
#include "user/include/ringtrace.h"

/* Samples that follow each other with one stack make a run. */
struct thread {
	struct nt_buffer runs; /* the stack and weight of each, as varuints */
	uint32_t stack;	       /* of the open run */
	uint64_t weight;
};

struct speedscope {
	FILE *out;
	struct rt_profile *profile;
	struct nt_buffer threads;
	size_t held;
	struct nt_table frames;	 /* by function */
	struct nt_buffer stacks; /* each as JSON, after a comma */
	size_t *offsets;	 /* into @stacks */
};

static struct thread *thread_at(const struct speedscope *scope, uint32_t index)
{
	return (struct thread *)scope->threads.data + index;
}

static uint32_t thread_count(const struct speedscope *scope)
{
	return scope->threads.size / sizeof(struct thread);
}

static int end_run(struct speedscope *scope, struct thread *thread)
{
	scope->held -= thread->runs.size;
	nt_put_varuint(&thread->runs, thread->stack);
	nt_put_varuint(&thread->runs, thread->weight);
	scope->held += thread->runs.size;
	thread->weight = 0;
	return thread->runs.failed ? -ENOMEM : scope->held > RT_PROFILE_MAX_BYTES ? -E2BIG : 0;
}

static int gather(struct speedscope *scope, struct rt_trace *trace)
{
	struct rt_sample sample;
	int err = 0;

	while (!err && rt_profile_next(scope->profile, trace, &sample)) {
		struct thread *thread;

		if (sample.thread == thread_count(scope))
			nt_put(&scope->threads, &(struct thread){ 0 }, sizeof(*thread));
		if (scope->threads.failed)
			return -ENOMEM;
		thread = thread_at(scope, sample.thread);
		if (thread->weight && thread->stack != sample.stack)
			err = end_run(scope, thread);
		thread->stack = sample.stack;
		thread->weight += sample.weight;
	}
	for (uint32_t i = 0; !err && i < thread_count(scope); i++)
		err = end_run(scope, thread_at(scope, i));
	return err;
}

static void put_number(struct nt_buffer *text, char before, uint64_t number)
{
	char digits[21], *at = rt_digits(digits + sizeof(digits), number);

	*--at = before;
	nt_put(text, at, digits + sizeof(digits) - at);
}

static int spell_stacks(struct speedscope *scope)
{
	uint32_t count = scope->profile->stacks.count;

	scope->offsets = calloc(count + 1, sizeof(*scope->offsets));
	if (!scope->offsets)
		return -ENOMEM;
	for (uint32_t index = 0; index < count; index++) {
		struct rt_stack stack = rt_profile_stack(scope->profile, index);

		nt_put(&scope->stacks, ",", 1);
		for (size_t i = stack.depth; i--;) {
			int frame = nt_table_intern(&scope->frames, &stack.functions[i],
						    sizeof(*stack.functions));

			if (frame < 0)
				return frame;
			put_number(&scope->stacks, i + 1 == stack.depth ? '[' : ',', frame);
		}
		nt_put(&scope->stacks, "]", 1);
		scope->offsets[index + 1] = scope->stacks.size;
	}
	return scope->stacks.failed ? -ENOMEM : 0;
}

static void put_frames(const struct speedscope *scope)
{
	for (uint32_t i = 0; i < scope->frames.count; i++) {
		const uint32_t *index = nt_table_key(&scope->frames, i, NULL);
		struct rt_function function = rt_profile_function(scope->profile, *index);

		fputs(i ? ",\n{\"name\":" : "\n{\"name\":", scope->out);
		rt_put_json_string(scope->out, function.name);
		fputs(",\"file\":", scope->out);
		rt_put_json_string(scope->out, function.module);
		fputc('}', scope->out);
	}
}

static int put_runs(const struct speedscope *scope, const struct nt_buffer *runs)
{
	struct nt_cursor in = nt_cursor(runs->data, runs->size);
	struct nt_buffer weights = { 0 };
	int err;

	fputs(",\"samples\":[", scope->out);
	for (bool first = true; nt_left(&in); first = false) {
		const size_t *offset = &scope->offsets[nt_take_varuint(&in)];

		fwrite_unlocked(scope->stacks.data + offset[0] + first, 1,
				offset[1] - offset[0] - first, scope->out);
		put_number(&weights, first ? '[' : ',', nt_take_varuint(&in));
	}
	fputs("],\"weights\":", scope->out);
	fwrite(weights.data, 1, weights.size, scope->out);
	fputs("]}", scope->out);
	err = weights.failed ? -ENOMEM : 0;
	nt_buffer_free(&weights);
	return err;
}

static int put_thread(const struct speedscope *scope, uint32_t index)
{
	struct rt_thread thread = rt_profile_thread(scope->profile, index);
	const char *unit = rt_profile_types[scope->profile->kind].unit;
	bool known = !strcmp(unit, "nanoseconds") || !strcmp(unit, "bytes");
	char *name;

	if (asprintf(&name, "%s (%" PRIu64 "): %s (%" PRIu64 ")", thread.process, thread.pid,
		     *thread.name ? thread.name : "thread", thread.tid) < 0)
		return -ENOMEM;
	fprintf(scope->out, "%s\n{\"type\":\"sampled\",\"name\":", index ? "," : "");
	rt_put_json_string(scope->out, name);
	free(name);
	fprintf(scope->out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64,
		known ? unit : "none", thread.weight);
	return put_runs(scope, &thread_at(scope, index)->runs);
}

static int put_file(const struct speedscope *scope, const char *title)
{
	uint32_t busiest = 0;
	int err = 0;

	fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
	      "\"exporter\":\"ringtrace " RINGTRACE_VERSION "\",\"name\":",
	      scope->out);
	rt_put_json_string(scope->out, title);
	fputs(",\"shared\":{\"frames\":[", scope->out);
	put_frames(scope);
	fputs("]},\"profiles\":[", scope->out);
	for (uint32_t i = 0; !err && i < thread_count(scope); i++) {
		if (rt_profile_thread(scope->profile, i).weight >
		    rt_profile_thread(scope->profile, busiest).weight)
			busiest = i;
		err = put_thread(scope, i);
	}
	fprintf(scope->out, "],\"activeProfileIndex\":%u}\n", busiest);
	return err;
}

int rt_export_speedscope(FILE *out, const struct rt_conversion *conversion)
{
	struct speedscope scope = { .out = out, .profile = conversion->profile };
	int err = gather(&scope, conversion->trace);

	err = err ?: spell_stacks(&scope);
	err = err ?: put_file(&scope, conversion->title);
	for (uint32_t i = 0; i < thread_count(&scope); i++)
		nt_buffer_free(&thread_at(&scope, i)->runs);
	nt_buffer_free(&scope.threads);
	nt_buffer_free(&scope.stacks);
	nt_table_free(&scope.frames);
	free(scope.offsets);
	return err;
}
