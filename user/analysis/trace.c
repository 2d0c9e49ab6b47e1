// SPDX-License-Identifier: MIT
#include "user/analysis/trace.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "nettrace/read_cursor.h"

enum role {
	UNSEEN,
	PLAIN,
	SYSTEM,
	CPU,
	CSWITCH,
	THREAD_SAMPLE,
};

int rt_trace_open(struct rt_trace *trace, const struct nt_source *source)
{
	*trace = (struct rt_trace){ .reader = nt_reader_open(source) };
	rt_names_init(&trace->names);
	return trace->reader ? 0 : -ENOMEM;
}

void rt_trace_close(struct rt_trace *trace)
{
	nt_reader_close(trace->reader);
	rt_names_free(&trace->names);
	nt_buffer_free(&trace->roles);
}

static enum role classify(const struct nt_read_schema *schema)
{
	if (!strcmp(schema->provider, NT_PROVIDER_SYSTEM))
		return SYSTEM;
	if (!strcmp(schema->provider, NT_PROVIDER_VALUES) && !strcmp(schema->name, "cpu"))
		return CPU;
	if (!strcmp(schema->provider, NT_PROVIDER_VALUES) && !strcmp(schema->name, "cswitch"))
		return CSWITCH;
	if (!strcmp(schema->provider, NT_PROVIDER_SAMPLES) && !schema->id)
		return THREAD_SAMPLE;
	return PLAIN;
}

static enum role role_of(struct rt_trace *trace, const struct nt_read_schema *schema)
{
	struct nt_buffer *roles = &trace->roles;

	while (roles->size <= schema->index && !roles->failed)
		nt_put_uint(roles, UNSEEN, 1);
	if (roles->failed)
		return classify(schema);
	if (roles->data[schema->index] == UNSEEN)
		roles->data[schema->index] = classify(schema);
	return roles->data[schema->index];
}

/*
 * We write a sample twice: a cpu event, then its ThreadSample. Other writers have only one of the
 * two. .NET, which writes no Universal events, counts threads that are off the CPU too.
 */
static bool counts_as_sample(struct rt_trace *trace, const struct nt_read_event *event)
{
	bool paired = trace->last_cpu.unpaired && trace->last_cpu.tid == event->thread->tid &&
		      trace->last_cpu.time == event->time;

	if (event->size && *event->payload == NT_SAMPLE_OFF_CPU && trace->native)
		return false;
	trace->last_cpu.unpaired = false;
	return !paired;
}

/* The value is in the trace's ticks, which are nanoseconds in ours. */
static uint64_t time_blocked(const struct rt_trace *trace, const struct nt_read_event *event)
{
	struct nt_cursor in = nt_cursor(event->payload, event->size);
	__uint128_t ticks = nt_take_varuint(&in);

	return in.failed ? 0
			 : ticks * 1000000000 / nt_reader_header(trace->reader)->ticks_per_second;
}

const struct nt_read_event *rt_trace_next(struct rt_trace *trace)
{
	const struct nt_read_event *event = nt_reader_next(trace->reader);

	trace->sample = false;
	trace->blocked = 0;
	if (!event)
		return NULL;
	switch (role_of(trace, event->schema)) {
	case SYSTEM:
		trace->native = true;
		trace->error = rt_names_learn(&trace->names, event);
		if (trace->error)
			return NULL;
		break;
	case CPU:
		trace->native = trace->sample = trace->last_cpu.unpaired = true;
		trace->last_cpu.tid = event->thread->tid;
		trace->last_cpu.time = event->time;
		break;
	case CSWITCH:
		trace->native = true;
		trace->blocked = time_blocked(trace, event);
		break;
	case THREAD_SAMPLE:
		trace->sample = counts_as_sample(trace, event);
		break;
	default:
		break;
	}
	trace->events++;
	if (trace->sample)
		trace->samples++;
	return event;
}

const char *rt_event_name(const struct nt_read_schema *schema, char spare[32])
{
	if (*schema->name)
		return schema->name;
	if (classify(schema) == THREAD_SAMPLE)
		return "ThreadSample";
	snprintf(spare, 32, "EventID(%u)", schema->id);
	return spare;
}
