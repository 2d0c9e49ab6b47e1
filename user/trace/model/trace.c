// SPDX-License-Identifier: MIT
/* Which events the filter takes, and what they mean. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nettrace/clr.h"
#include "nettrace/lines.h"
#include "user/base/cursor.h"
#include "user/protocol/options/providers.h"
#include "user/protocol/records/hooks.h"
#include "user/trace/model/merge.h"
#include "user/trace/model/period.h"
#include "user/trace/model/span_filter.h"

void rt_trace_close(struct rt_trace *trace)
{
	for (size_t i = 0; i < trace->input_count; i++)
		rt_input_free(trace->inputs[i]);
	free(trace->inputs);
	rt_vector_free(&trace->open);
	rt_dict_free(&trace->kinds);
	rt_vector_free(&trace->counts);
	rt_dict_free(&trace->pids.dict);
	rt_dict_free(&trace->taken_pids);
	rt_span_filter_close(trace->span_filter);
	rt_held_free(&trace->held);
	rt_dict_free(&trace->pauses.open.dict);
}

static enum rt_role role_in_dotnet(const struct nt_read_schema *schema)
{
	switch (schema->id) {
	case NT_CLR_EXCEPTION:
		return RT_ROLE_THROW;
	case NT_CLR_ALLOCATION_TICK:
		return RT_ROLE_ALLOC;
	case NT_CLR_SUSPENDING:
	case NT_CLR_RESTARTED:
		return RT_ROLE_PAUSE;
	default:
		return RT_ROLE_PLAIN;
	}
}

enum rt_role rt_event_role(const struct nt_read_schema *schema)
{
	static const struct {
		const char *provider, *name;
		enum rt_role role;
	} roles[] = {
		{ NT_PROVIDER_VALUES, "cpu", RT_ROLE_CPU },
		{ NT_PROVIDER_VALUES, "cswitch", RT_ROLE_CSWITCH },
		{ RT_PROVIDER_ALLOCATIONS, "Begin", RT_ROLE_HEAP_BEGIN },
		{ RT_PROVIDER_ALLOCATIONS, "Alloc", RT_ROLE_ALLOC },
		{ RT_PROVIDER_ALLOCATIONS, "Free", RT_ROLE_FREE },
		{ RT_PROVIDER_EXCEPTIONS, "Throw", RT_ROLE_THROW },
		{ RT_PROVIDER_EXCEPTIONS, "Rethrow", RT_ROLE_THROW },
	};

	if (!strcmp(schema->provider, NT_PROVIDER_SYSTEM))
		return RT_ROLE_SYSTEM;
	if (!strcmp(schema->provider, NT_PROVIDER_CLR))
		return role_in_dotnet(schema);
	if (!strcmp(schema->provider, NT_PROVIDER_SAMPLES) && !schema->id)
		return RT_ROLE_THREAD_SAMPLE;
	for (size_t i = 0; i < sizeof(roles) / sizeof(*roles); i++)
		if (!strcmp(schema->provider, roles[i].provider) &&
		    !strcmp(schema->name, roles[i].name))
			return roles[i].role;
	return RT_ROLE_PLAIN;
}

/* A kind's key is its provider and name. */
static int intern_kind(struct rt_dict *kinds, const struct nt_read_schema *schema)
{
	char spare[32], *key;
	int size = asprintf(&key, "%s%c%s", schema->provider, 0, rt_event_name(schema, spare));
	int index = size < 0 ? -ENOMEM : rt_trace_intern(kinds, key, size + 1);

	free(size < 0 ? NULL : key);
	return index;
}

struct rt_event_kind rt_trace_kind(const struct rt_trace *trace, uint32_t index)
{
	struct rt_event_kind kind = { 0 };

	if (index < rt_count(&trace->counts))
		kind = trace->counts.items[index];
	kind.provider = rt_dict_key(&trace->kinds, index, NULL);
	kind.name = kind.provider + strlen(kind.provider) + 1;
	return kind;
}

__attribute__((cold)) static const struct rt_schema_note *
make_note(struct rt_trace *trace, const struct nt_read_schema *schema)
{
	struct rt_schema_note *note = rt_grow_to(&trace->input->notes, schema->index);
	int kind = intern_kind(&trace->kinds, schema);
	enum rt_role role = rt_event_role(schema);
	bool sample = rt_role_is_sample(role);

	if (kind < 0 || !note || !rt_grow_to(&trace->counts, kind)) {
		trace->error = kind < 0 ? kind : -ENOMEM;
		return NULL;
	}
	*note = (struct rt_schema_note){
		.kind = kind,
		.period = sample ? rt_schema_period(schema, trace->input->period) : 0,
		.role = role,
		.taken = rt_providers_take_id(trace->filter.providers, schema->provider,
					      schema->level, sample ? 0 : schema->keywords,
					      schema->id),
	};
	trace->counts.items[kind].machinery = rt_event_is_machinery(schema);
	trace->input->native |= rt_role_is_native(role);
	return note;
}

static const struct rt_schema_note *note_of(struct rt_trace *trace,
					    const struct nt_read_schema *schema)
{
	const struct rt_input *input = trace->input;

	if (schema->index < rt_count(&input->notes) && input->notes.items[schema->index].role)
		return &input->notes.items[schema->index];
	return make_note(trace, schema);
}

static bool among(uint64_t id, const uint64_t *ids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ids[i] == id)
			return true;
	return !count;
}

static bool is_past_the_range(const struct rt_input *input)
{
	return input->event->time > input->wanted.to;
}

static bool passes(const struct rt_trace *trace, const struct nt_read_event *event)
{
	const struct rt_filter *filter = &trace->filter;

	return !rt_input_is_early(trace->input) && !is_past_the_range(trace->input) &&
	       among(event->thread->pid, filter->pids, filter->pid_count) &&
	       among(event->thread->tid, filter->tids, filter->tid_count);
}

/*
 * We write a sample twice: a cpu event, then its ThreadSample. Other writers have only one of the
 * two. .NET, which writes no Universal events, counts threads that are off the CPU too.
 */
static bool counts_as_sample(struct rt_trace *trace, const struct nt_read_event *event)
{
	struct rt_input *input = trace->input;
	bool paired = input->last_cpu.unpaired && input->last_cpu.tid == event->thread->tid &&
		      input->last_cpu.time == event->time;

	if (event->size && *event->payload == NT_SAMPLE_OFF_CPU &&
	    (input->native || trace->filter.no_waiting))
		return false;
	input->last_cpu.unpaired = false;
	return !paired;
}

/* The value is in the input's ticks, which are nanoseconds in ours. */
static uint64_t time_blocked(const struct rt_input *input, const struct nt_read_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	__uint128_t ticks = rt_take_varuint(&in);

	return in.failed ? 0 : ticks * RT_SECOND / input->header.ticks_per_second;
}

static void count_event(struct rt_trace *trace, const struct nt_read_event *event,
			const struct rt_schema_note *note)
{
	struct rt_input *input = trace->input;

	if (note->role == RT_ROLE_CPU) {
		trace->period = note->period ?: rt_value_period(event);
		input->last_cpu.unpaired = true;
		input->last_cpu.tid = event->thread->tid;
		input->last_cpu.time = event->time;
	} else if (note->role == RT_ROLE_THREAD_SAMPLE && counts_as_sample(trace, event)) {
		trace->period = note->period ?: RT_DEFAULT_PERIOD;
		trace->waits_sampled |= !input->native && !trace->filter.no_waiting;
	} else if (note->role == RT_ROLE_CSWITCH) {
		trace->blocked = time_blocked(input, event);
	} else if (note->role == RT_ROLE_PAUSE) {
		trace->error = rt_pauses_take(&trace->pauses,
					      rt_trace_pid(trace, event->thread->pid), event)
				       ?: trace->error;
	}
	trace->counts.items[trace->kind].count++;
	trace->events++;
	trace->samples += trace->period != 0;
	if (event->time > trace->end)
		trace->end = event->time;
}

/* The row that ends a burst of samples belongs to no span, and .NET's tools need it. */
static bool is_in_spans(struct rt_trace *trace, const struct nt_read_event *event,
			enum rt_role role)
{
	return !trace->span_filter || rt_span_filter_passes(trace, event) ||
	       (role == RT_ROLE_THREAD_SAMPLE && trace->with_names && event->size &&
		*event->payload == NT_SAMPLE_OFF_CPU && trace->input->native);
}

/* We name an address before its first use, so our later names would only lengthen a subset. */
static bool may_name_the_range(const struct rt_input *input)
{
	return !is_past_the_range(input) || input->header.late_names ||
	       !rt_input_key(input, "ringtrace.Version");
}

/* These belong to no process, and follow the stacks that need them by any time. */
static bool fills_line_table(const struct nt_read_schema *schema)
{
	return schema->naming == NT_NAMES_LINES && schema->id >= NT_LINES_FUNCTION &&
	       schema->id <= NT_LINES_FRAME;
}

/* Whether the caller gets the event. */
static bool take_event(struct rt_trace *trace, const struct nt_read_event *event)
{
	const struct rt_schema_note *note = note_of(trace, event->schema);

	if (note && event->schema->naming && !trace->unnamed)
		trace->error = rt_names_learn(&trace->input->names, event);
	if (!note || trace->error)
		return false;
	trace->kind = note->kind;
	trace->role = note->role;
	if ((note->role == RT_ROLE_FREE || note->role == RT_ROLE_HEAP_BEGIN) &&
	    !is_past_the_range(trace->input))
		rt_held_release(trace, event);
	trace->only_names = !is_in_spans(trace, event, note->role) || !note->taken ||
			    event->outside || !passes(trace, event);
	if (!trace->only_names) {
		count_event(trace, event, note);
		return true;
	}
	if (fills_line_table(event->schema))
		return trace->with_names;
	return trace->with_names && event->schema->naming && may_name_the_range(trace->input) &&
	       among(event->thread->pid, trace->filter.pids, trace->filter.pid_count);
}

const struct nt_read_event *rt_trace_next(struct rt_trace *trace)
{
	const struct nt_read_event *event;
	bool done = false; /* with the current input */

	trace->period = 0;
	trace->blocked = 0;
	while (!trace->error && (event = rt_merge_next(trace, done))) {
		if (take_event(trace, event))
			return event;
		done = is_past_the_range(trace->input) && !trace->with_names;
	}
	rt_merge_stop(trace);
	return NULL;
}

const struct nt_read_status *rt_trace_fault(const struct rt_trace *trace)
{
	for (size_t i = 0; i < trace->input_count; i++)
		if (trace->inputs[i]->status.ending > NT_COMPLETE)
			return &trace->inputs[i]->status;
	return NULL;
}

bool rt_trace_complete(const struct rt_trace *trace)
{
	return !rt_trace_fault(trace) && !trace->error;
}

const char *rt_event_name(const struct nt_read_schema *schema, char spare[32])
{
	if (*schema->name)
		return schema->name;
	if (rt_event_role(schema) == RT_ROLE_THREAD_SAMPLE)
		return "ThreadSample";
	snprintf(spare, 32, "EventID(%u)", schema->id);
	return spare;
}

bool rt_event_is_machinery(const struct nt_read_schema *schema)
{
	return schema->naming || rt_role_is_native(rt_event_role(schema)) ||
	       !strcmp(schema->provider, NT_PROVIDER_SAMPLES) ||
	       !strcmp(schema->provider, NT_PROVIDER_CLR_RUNDOWN);
}
