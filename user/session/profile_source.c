// SPDX-License-Identifier: MIT
#include "user/session/profile_source.h"

#include "user/session/log.h"

static struct rt_profile_source *source_of(struct rt_profiler_output *output)
{
	return (struct rt_profile_source *)output;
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
	nt_writer_event(source_of(output)->writer, source_of(output)->stream, &sorted);
}

static void on_lost(struct rt_profiler_output *output, uint64_t count)
{
	nt_writer_lost(source_of(output)->writer, source_of(output)->stream, count);
}

void rt_profile_source_open(struct rt_profile_source *source, enum rt_scope scope, pid_t pid,
			    unsigned hz)
{
	struct rt_profiler_config config = { .scope = scope, .pid = pid, .hz = hz, .log = rt_log };

	source->output = (struct rt_profiler_output){
		.schema = on_schema, .name_thread = on_name, .event = on_event, .lost = on_lost
	};
	source->stream = -1;
	if (!source->ops || source->ops->open(&source->profiler, &config, source->why)) {
		source->profiler = NULL;
		rt_log(RINGTRACE_WARNING, "no CPU samples: %s", source->why);
	}
}

uint64_t rt_profile_source_drain(struct rt_profile_source *source, struct nt_writer *writer,
				 uint64_t until, bool last)
{
	if (!source->profiler)
		return until;
	source->writer = writer;
	if (source->stream < 0)
		source->stream = nt_writer_add_stream(writer);
	return source->stream < 0
		       ? 0
		       : source->ops->drain(source->profiler, &source->output, until, last);
}

void rt_profile_source_close(struct rt_profile_source *source)
{
	if (source->profiler)
		source->ops->close(source->profiler);
	source->profiler = NULL;
}
