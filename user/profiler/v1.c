// SPDX-License-Identifier: MIT
/* For programs that hold 0.1.0's static library, whose schemas have another layout. */
#include "user/protocol/profiler.h"

struct schema_v1 {
	const char *provider, *name;
	uint16_t id;
	uint8_t level, opcode;
	bool stock;
	uint64_t keywords;
	const struct nt_field *fields;
	size_t field_count;
};

struct adapter {
	struct rt_profiler_output output;
	struct rt_profiler_output *old;
};

static struct rt_profiler_output *old(struct rt_profiler_output *output)
{
	return ((struct adapter *)output)->old;
}

static int schema(struct rt_profiler_output *output, struct nt_schema *now)
{
	struct schema_v1 then = { now->provider, now->name,   now->id,
				  now->level,	 now->opcode, now->stock,
				  now->keywords, now->fields, now->field_count };

	return old(output)->schema(old(output), (struct nt_schema *)&then);
}

static void name_thread(struct rt_profiler_output *output, uint32_t pid, uint32_t tid,
			const char *name)
{
	old(output)->name_thread(old(output), pid, tid, name);
}

static void event(struct rt_profiler_output *output, const struct nt_event *row)
{
	old(output)->event(old(output), row);
}

static void lost(struct rt_profiler_output *output, uint64_t count)
{
	old(output)->lost(old(output), count);
}

static uint64_t drain(struct rt_profiler *profiler, struct rt_profiler_output *output,
		      uint64_t until, bool last)
{
	struct adapter adapter = { { schema, name_thread, event, lost, output->samples }, output };
	uint64_t reached = ringtrace_profiler_v2.drain(profiler, &adapter.output, until, last);

	output->samples = adapter.output.samples;
	return reached;
}

__attribute__((visibility("default"))) struct rt_profiler_ops ringtrace_profiler_v1;

__attribute__((constructor)) static void fill_v1(void)
{
	ringtrace_profiler_v1 = ringtrace_profiler_v2;
	ringtrace_profiler_v1.drain = drain;
}
