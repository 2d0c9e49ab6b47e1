// SPDX-License-Identifier: MIT
#include "user/trace/export/copy.h"

#include <errno.h>

#include "user/base/cursor.h"
#include "user/trace/model/period.h"

#define FIRST_ALIAS (1u << 29) /* far above any real pid */

static bool all_agree(const struct rt_trace *trace, struct nt_key key)
{
	for (size_t i = 1; i < trace->input_count; i++) {
		const char *value = rt_input_key(trace->inputs[i], key.name);

		if (!value || strcmp(value, key.value) != 0)
			return false;
	}
	return true;
}

/* A lost start is copied as loss. Two parts of a segment are not that segment twice. */
static bool still_holds(const struct rt_filter *filter, const char *key)
{
	return strcmp(key, NT_KEY_LATE_NAMES) != 0 && strcmp(key, NT_KEY_EARLIER) != 0 &&
	       !(rt_filter_is_set(filter) && !strcmp(key, "ringtrace.Segment"));
}

int rt_copy_open(struct rt_copy *copy, const struct rt_conversion *conversion, bool keeps_system)
{
	struct rt_trace *trace = conversion->trace;
	const struct nt_read_header *first = &trace->inputs[0]->header;
	bool late_names = false, narrow = true;

	*copy = (struct rt_copy){ .trace = trace,
				  .only = conversion->profile_alone ? conversion->profile : NULL,
				  .time = first->start,
				  .keeps_system = keeps_system };
	trace->with_names = true;
	for (size_t i = 0; i < trace->input_count; i++) {
		late_names |= trace->inputs[i]->header.late_names;
		narrow &= trace->inputs[i]->header.pointer_size == 4;
	}
	for (size_t i = 0; i < first->key_count; i++)
		if (all_agree(trace, first->keys[i]) &&
		    still_holds(&trace->filter, first->keys[i].name))
			rt_push(&copy->keys, first->keys[i]);
	if (late_names)
		rt_push(&copy->keys, { NT_KEY_LATE_NAMES, "1" });
	copy->header = (struct nt_header){ .start = first->start,
					   .start_utc = first->start_utc,
					   .keys = copy->keys.items,
					   .key_count = rt_count(&copy->keys),
					   .narrow = narrow,
					   .exact_times = true };
	copy->period = rt_header_period(&(struct nt_read_header){
		.keys = copy->header.keys, .key_count = copy->header.key_count });
	return copy->error = copy->keys.bytes.failed ? -ENOMEM : 0;
}

int rt_copy_close(struct rt_copy *copy)
{
	rt_vector_free(&copy->keys);
	rt_buffer_free(&copy->payload);
	rt_dict_free(&copy->schemas.dict);
	rt_dict_free(&copy->namers.dict);
	rt_dict_free(&copy->aliases);
	return copy->error;
}

static uint64_t keywords_of(const struct rt_copy *copy, const struct nt_read_schema *schema)
{
	uint32_t period = rt_schema_period(schema, copy->trace->input->period);

	return rt_role_is_sample(copy->trace->role) && period != copy->period
		       ? rt_period_as_keywords(period)
		       : schema->keywords;
}

struct nt_schema rt_copy_schema(const struct rt_copy *copy, const struct nt_read_schema *schema)
{
	return (struct nt_schema){
		.provider = schema->provider,
		.name = schema->supplied ? "" : schema->name,
		.id = schema->id,
		.level = schema->level,
		.opcode = schema->opcode,
		.stock = true,
		.keywords = keywords_of(copy, schema),
		.payload = schema->supplied ? NULL : &schema->payload,
		.guid = schema->guid,
		.version = schema->version,
		/* Stock tools know .NET's events by their ids. Ours, with GUIDs, may move. */
		.keep_id = !schema->guid || copy->trace->input_count == 1,
	};
}

static int intern(struct rt_copy *copy, struct rt_dict *table, const uint32_t key[2])
{
	int index = rt_trace_intern(table, key, 2 * sizeof(*key));

	if (index < 0)
		copy->error = index;
	return index;
}

static void use_payload(struct rt_copy *copy)
{
	copy->event.payload = copy->payload.data;
	copy->event.size = copy->payload.size;
	if (copy->payload.failed)
		copy->error = -ENOMEM;
}

/* Mapping ids hold for a whole file, so each input's are made its own. */
static void separate_ids(struct rt_copy *copy)
{
	/* The first fields: an id, another number, or a string. */
	static const char *const layouts[] = { [NT_PROCESS_MAPPING] = "innnsi",
					       [NT_PROCESS_SYMBOL] = "ii",
					       [NT_PROCESS_MAPPING_METADATA] = "i" };
	struct rt_cursor in = rt_cursor(copy->event.payload, copy->event.size);
	const struct rt_trace *trace = copy->trace;
	uint32_t id = copy->event.schema->id;

	if (id < NT_PROCESS_MAPPING || id > NT_PROCESS_MAPPING_METADATA)
		return;
	for (const char *field = layouts[id]; *field && rt_cursor_left(&in); field++) {
		const uint8_t *start = in.at;
		uint64_t number = *field == 's' ? rt_take_sized(&in).failed : rt_take_varuint(&in);
		bool none = !number && field > layouts[id] && id == NT_PROCESS_MAPPING;

		if (*field == 'i' && !none && !in.failed)
			rt_put_varuint(&copy->payload,
				       number * trace->input_count + trace->input->index + 1);
		else
			rt_put(&copy->payload, start, in.at - start);
	}
	rt_put(&copy->payload, in.at, rt_cursor_left(&in));
	use_payload(copy);
}

/*
 * Two inputs that name one pid at the same time would undo each other's names. And if the later
 * gives mappings before the process's name, as collect-linux does, that row would read as an exec.
 */
static void claim_pid(struct rt_copy *copy)
{
	const struct rt_input *input = copy->trace->input, **namer;
	bool maps = copy->event.schema->id >= NT_PROCESS_MAPPING;
	int index = intern(copy, rt_map_dict(&copy->namers), (uint32_t[]){ copy->pid, 0 });

	if (index < 0)
		return;
	namer = rt_map_at(&copy->namers, index);
	if (*namer && *namer != input && ((*namer)->reader || maps))
		intern(copy, &copy->aliases, (uint32_t[]){ copy->pid, input->index });
	else
		*namer = input;
}

static void take_alias(struct rt_copy *copy)
{
	uint32_t key[] = { copy->pid, copy->trace->input->index };
	int alias = rt_dict_find(&copy->aliases, key, sizeof(key));

	if (alias >= 0)
		copy->pid = FIRST_ALIAS + alias;
}

/*
 * A ThreadSample that is off the CPU counts as a sample up to a file's first Universal row, and is
 * a marker after it. Returns whether the row is kept.
 */
static bool keep_meaning(struct rt_copy *copy)
{
	if (!copy->event.size || *copy->event.payload != NT_SAMPLE_OFF_CPU)
		return true;
	if (copy->trace->period && copy->native) {
		rt_put_uint(&copy->payload, NT_SAMPLE_ON_CPU, 4);
		use_payload(copy);
	}
	return copy->trace->period || copy->native;
}

static bool is_of_another_profile(enum rt_profile_kind kind, enum rt_role role)
{
	if (rt_role_is_sample(role))
		return kind != RT_PROFILE_CPU;
	if (role == RT_ROLE_CSWITCH)
		return kind != RT_PROFILE_OFF_CPU;
	if (role == RT_ROLE_THROW)
		return kind != RT_PROFILE_EXCEPTIONS;
	return role >= RT_ROLE_HEAP_BEGIN && role <= RT_ROLE_FREE && kind != RT_PROFILE_ALLOC &&
	       kind != RT_PROFILE_LIVE;
}

/* Returns whether the row is kept. */
static bool adapt(struct rt_copy *copy, enum rt_role role)
{
	struct rt_trace *trace = copy->trace;

	if ((!copy->keeps_system &&
	     (role == RT_ROLE_SYSTEM || copy->event.schema->naming == NT_NAMES_LINES)) ||
	    (copy->only && is_of_another_profile(copy->only->kind, role)))
		return false;
	rt_buffer_clear(&copy->payload);
	copy->native |= rt_role_is_native(role);
	copy->pid = rt_trace_pid(trace, copy->event.thread->pid);
	if (role == RT_ROLE_SYSTEM && trace->input_count > 1) {
		claim_pid(copy);
		separate_ids(copy);
	}
	if (copy->aliases.count)
		take_alias(copy);
	/* The value is in ticks, and ours are nanoseconds. */
	if (trace->blocked) {
		rt_put_varuint(&copy->payload, trace->blocked);
		use_payload(copy);
	}
	return role != RT_ROLE_THREAD_SAMPLE || keep_meaning(copy);
}

static bool take(struct rt_copy *copy, const struct nt_read_event *event)
{
	uint32_t key[] = { copy->trace->input->index, event->schema->index };
	int index = intern(copy, rt_map_dict(&copy->schemas), key);
	uint64_t start = copy->header.start;

	if (index < 0)
		return false;
	copy->schema = rt_map_at(&copy->schemas, index);
	copy->event = *event;
	copy->time = event->time < 0 && -(uint64_t)event->time > start ? 0 : start + event->time;
	return adapt(copy, copy->trace->role) && !copy->error;
}

const struct nt_read_event *rt_copy_next(struct rt_copy *copy)
{
	const struct nt_read_event *event;

	do
		event = copy->error ? NULL : rt_trace_next(copy->trace);
	while (event && !take(copy, event));
	copy->lost = rt_trace_take_loss(copy->trace);
	return event ? &copy->event : NULL;
}
