// SPDX-License-Identifier: MIT
#include "tests/fuzz/read_back.h"

#include <sys/param.h>

#include "nettrace/read/values.h"
#include "user/base/dict.h"

#define MAX_BYTES (16 << 20) /* to be held, and to be defined */

struct pass {
	struct fuzz_reading reading;
	struct fuzz_input left;
	size_t chunk;
	struct rt_buffer scratch;
	int depth;
};

static ssize_t give(void *context, void *data, size_t size)
{
	struct pass *pass = context;
	struct fuzz_input part = fuzz_take(&pass->left, MIN(size, pass->chunk));

	memcpy(data, part.data, part.size);
	return (ssize_t)part.size;
}

static void digest(struct pass *pass, const void *data, size_t size)
{
	if (data)
		pass->reading.digest = rt_hash(data, size, pass->reading.digest);
}

static void digest_text(struct pass *pass, const char *text)
{
	digest(pass, text, text ? strlen(text) : 0);
}

static void take_value(void *context, const struct nt_value *value)
{
	struct pass *pass = context;

	pass->depth += value->kind == NT_VALUE_LIST || value->kind == NT_VALUE_OBJECT;
	pass->depth -= value->kind == NT_VALUE_END;
	require(pass->depth >= 0 && pass->depth <= NT_READ_MAX_NESTING + 1);
	digest_text(pass, value->name);
	if (value->kind == NT_VALUE_TEXT)
		digest_text(pass, value->text);
}

static void take_labels(struct pass *pass, const struct nt_read_labels *labels)
{
	digest(pass, labels->activity, 16);
	digest(pass, labels->related, 16);
	for (size_t i = 0; i < labels->count; i++) {
		digest(pass, labels->others[i].bytes.at, rt_cursor_left(&labels->others[i].bytes));
		digest_text(pass, labels->others[i].key);
		digest_text(pass, labels->others[i].text);
	}
}

static void take_event(struct pass *pass, const struct nt_read_event *event)
{
	const struct nt_read_schema *schema = event->schema;
	uint64_t numbers[] = { event->time, event->cpu, event->thread->pid, event->thread->tid,
			       schema->id };

	require(schema->provider && schema->name && event->thread->name);
	digest(pass, numbers, sizeof(numbers));
	digest_text(pass, schema->provider);
	digest_text(pass, schema->name);
	digest_text(pass, event->thread->name);
	digest(pass, schema->guid, 16);
	digest(pass, event->stack->frames, event->stack->depth * sizeof(uint64_t));
	digest(pass, event->payload, event->size);
	take_labels(pass, event->labels);
	if (!nt_read_values(event, &pass->scratch, take_value, pass) && schema->field_count)
		pass->reading.mismatches++;
	require(!pass->depth);
	pass->reading.events++;
}

static void check_status(const struct nt_read_status *status, size_t size)
{
	require(status->ending != NT_READING && !status->error);
	require((status->ending == NT_COMPLETE) == !*status->cause);
	require(status->whole <= status->bytes && status->bytes <= size && status->offset <= size);
}

struct fuzz_reading fuzz_read(struct fuzz_input trace, size_t chunk, const struct nt_range *range)
{
	struct pass pass = { .left = trace, .chunk = chunk };
	struct nt_reader *reader = nt_reader_open(&(struct nt_source){ .read = give,
								       .context = &pass,
								       .range = range,
								       .max_held = MAX_BYTES,
								       .max_defined = MAX_BYTES });
	const struct nt_read_status *status = nt_reader_status(reader);
	const struct nt_read_event *event;
	int64_t latest = INT64_MIN;

	if (status->ending != NT_REFUSED)
		pass.reading.version = nt_reader_header(reader)->version;
	while (pass.reading.version && (event = nt_reader_next(reader))) {
		require(event->time >= latest || event->outside || status->disordered);
		require(event->outside ==
			(range && (event->time < range->from || event->time > range->to)));
		latest = event->time;
		if (!event->outside)
			take_event(&pass, event);
	}
	check_status(status, trace.size);
	pass.reading.status = *status;
	nt_reader_close(reader);
	rt_buffer_free(&pass.scratch);
	return pass.reading;
}
