// SPDX-License-Identifier: MIT
#include "user/session/sources/profile_source.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "bpf/sample.h"
#include "user/base/log.h"
#include "user/base/spawn.h"
#include "user/protocol/options/options.h"

/* While only samples come, whose cost is mostly that of waking up and writing. */
#define SAMPLES_PERIOD (85 * RT_MS)

static struct rt_profile_source *source_of(struct rt_profiler_output *output)
{
	return (void *)((char *)output - offsetof(struct rt_profile_source, output));
}

static int on_schema(struct rt_profiler_output *output, struct nt_schema *schema)
{
	return nt_writer_schema(source_of(output)->writer, schema);
}

static void on_name(struct rt_profiler_output *output, uint32_t pid, uint32_t tid, const char *name)
{
	nt_writer_name_thread(source_of(output)->writer, pid, tid, name);
}

static void on_event(struct rt_profiler_output *output, const struct nt_event *event)
{
	struct nt_event sorted = *event;

	sorted.sorted = true;
	rt_jits_name(&source_of(output)->jits, event);
	nt_writer_event(source_of(output)->writer, source_of(output)->stream, &sorted);
}

static void on_lost(struct rt_profiler_output *output, uint64_t count)
{
	nt_writer_lost(source_of(output)->writer, source_of(output)->stream, count);
}

static bool on_managed(struct rt_profiler_output *output, pid_t pid)
{
	return source_of(output)->has_managed_names(source_of(output)->dotnet, pid);
}

static bool open_profiler(struct rt_profile_source *source, bool passive, char why[RT_WHY_SIZE])
{
	const struct rt_session_config *session = source->session;
	int disabled = MAX(rt_disabled(), 0);
	struct rt_profiler_config config = {
		.scope = session->scope,
		.pid = session->pid,
		.cgroup = session->cgroup,
		.command = session->command,
		.hz = session->options.sample_hz,
		.unwind = (enum rt_unwind)session->options.unwind,
		.off_cpu = session->options.off_cpu && !passive,
		.passive = passive,
		.no_bpf = disabled & RT_BPF,
		.no_perf = disabled & RT_PERF,
		.no_timers = disabled & RT_TIMERS,
		.no_lines = disabled & RT_LINES,
		.tried_filters = rt_spawn_tried_filters(),
		.log = rt_log,
	};

	source->output = (struct rt_profiler_output){
		.schema = on_schema, .name_thread = on_name, .event = on_event, .lost = on_lost
	};
	source->output.managed = source->dotnet ? on_managed : NULL;
	source->stream = -1;
	if (!source->ops || source->ops->open(&source->profiler, &config, why))
		source->profiler = NULL;
	return source->profiler;
}

static void open_for_names(struct rt_profile_source *source)
{
	char why[RT_WHY_SIZE];

	if (source->profiler || source->cannot_name)
		return;
	source->ops = rt_profiler_loaded();
	source->cannot_name = !open_profiler(source, true, why);
	if (source->cannot_name)
		rt_log(RINGTRACE_WARNING, "the stacks of events get no names: %s",
		       source->ops ? why : rt_profiler_failure());
}

static void warn_of_fallback(const struct rt_profile_source *source)
{
	const char *why = strstr(source->method, ": ");

	if (why)
		rt_log(RINGTRACE_WARNING, "sampling without BPF%s: %s",
		       source->session->options.off_cpu ? ", so off-CPU time is not recorded" : "",
		       why + 2);
}

/* A failure is a warning, unless it leaves nothing to record. */
static int start_sampling(struct rt_profile_source *source)
{
	const struct rt_session_config *session = source->session;
	bool wanted = rt_options_sample(&session->options);

	if (wanted && open_profiler(source, false, source->why)) {
		snprintf(source->method, sizeof(source->method), "%s",
			 source->ops->method(source->profiler));
		warn_of_fallback(source);
		return 0;
	}
	if (session->scope != RT_SCOPE_SELF && session->scope != RT_SCOPE_COMMAND &&
	    !session->has_attached)
		return rt_fail(-EPERM, "nothing can be recorded without samples: %s", source->why);
	if (wanted)
		rt_log(RINGTRACE_WARNING, "no CPU samples: %s", source->why);
	/* A command may be gone by the time that its first stack is read. */
	if ((session->scope == RT_SCOPE_COMMAND || session->scope == RT_SCOPE_PROCESS) &&
	    source->ops)
		open_profiler(source, true, (char[RT_WHY_SIZE]){ "" });
	/* So may a library. */
	if (session->stacks)
		open_for_names(source);
	return 0;
}

static int open_source(struct rt_row_source *base, const struct rt_pass *pass)
{
	struct rt_profile_source *source = (struct rt_profile_source *)base;
	const struct ringtrace_options *options = &source->session->options;
	/* A child that is ending has nothing to sample. */
	int err = pass->last ? 0 : start_sampling(source);

	snprintf(source->sampler, sizeof(source->sampler),
		 rt_options_sample(options) ? "none: %s" : "none", source->why);
	snprintf(source->hz, sizeof(source->hz), "%u", *source->method ? options->sample_hz : 0);
	source->keys[0] = (struct nt_key){ "ringtrace.Sampler",
					   *source->method ? source->method : source->sampler };
	source->keys[1] = (struct nt_key){ "ringtrace.SampleHz", source->hz };
	base->keys = source->keys;
	return err;
}

void rt_profile_source_submit(struct rt_profile_source *source, const struct rt_sample *sample,
			      size_t size)
{
	open_for_names(source);
	source->submitted = MAX(source->submitted, sample->time);
	if (source->profiler)
		source->ops->submit(source->profiler, sample, size);
}

static uint64_t drain(struct rt_row_source *base, struct rt_pass *pass)
{
	struct rt_profile_source *source = (struct rt_profile_source *)base;
	uint64_t until = pass->reached;

	if (source->forgot && !nt_writer_at_boundary(pass->writer)) {
		source->ops->introduce(source->profiler);
		source->forgot = false;
	}
	if (source->profiler) {
		source->jits.writer = source->writer = pass->writer;
		if (source->stream < 0)
			source->jits.stream = source->stream = nt_writer_add_stream(pass->writer);
		if (source->stream < 0)
			return 0;
		until = source->ops->drain(source->profiler, &source->output,
					   pass->last ? until : rt_jits_known(&source->jits, until),
					   pass->last);
	}
	rt_jits_advance(&source->jits, until);
	pass->samples = source->output.samples;
	pass->relied_on = MAX(pass->relied_on, source->submitted);
	if (*source->method)
		pass->period = MIN(pass->period, SAMPLES_PERIOD);
	return source->reached = until;
}

/* A forked child that is sampled has rows to write once it has outlived a pass. */
static unsigned backlog(struct rt_row_source *base, const struct rt_pass *pass)
{
	return ((struct rt_profile_source *)base)->ops && !pass->last &&
	       rt_now() >= pass->span.to.ns + RT_PASS_PERIOD;
}

static bool settle(struct rt_row_source *base)
{
	struct rt_profile_source *source = (struct rt_profile_source *)base;

	return !source->profiler || source->ops->settle(source->profiler);
}

static void boundary(struct rt_row_source *base, struct rt_pass *pass, uint64_t time)
{
	struct rt_profile_source *source = (struct rt_profile_source *)base;

	rt_jits_forget(&source->jits, time);
	if (source->profiler && source->stream >= 0 && !nt_writer_at_boundary(pass->writer)) {
		source->ops->forget(source->profiler);
		source->forgot = true;
	}
}

static void close_source(struct rt_row_source *base)
{
	struct rt_profile_source *source = (struct rt_profile_source *)base;

	if (source->profiler)
		source->ops->close(source->profiler);
	source->profiler = NULL;
	rt_jits_free(&source->jits);
}

const struct rt_row_source_ops rt_profile_source_ops = {
	.open = open_source,
	.drain = drain,
	.backlog = backlog,
	.settle = settle,
	.boundary = boundary,
	.close = close_source,
};
