// SPDX-License-Identifier: MIT
#include "user/profiler/rows/rows.h"

#include <string.h>

#include "user/base/system.h"
#include "user/base/utf16.h"
#include "user/profiler/rows/naming.h"

#define MAX_STRING 16384 /* so that a row fits in a payload */

static int schema_id(struct rt_rows *rows, enum rt_row_kind kind)
{
	if (rows->schemas[kind] <= 0) {
		struct nt_schema schema = rt_row_schema(kind);

		rows->schemas[kind] = rows->output->schema(rows->output, &schema);
	}
	return rows->schemas[kind];
}

/* Writes the payload that was put, and clears it. @stack may be NULL. */
static void write_row(struct rt_rows *rows, enum rt_row_kind kind, const struct rt_moment *moment,
		      const struct rt_stack *stack)
{
	int schema = schema_id(rows, kind);
	struct nt_event event = {
		.schema = schema,
		.pid = moment->pid,
		.tid = moment->tid,
		.cpu = moment->cpu,
		.time = moment->time,
		.sorted = true,
		.depth = stack ? stack->depth : 0,
		.stack = stack ? stack->addresses : NULL,
		.size = rows->payload.size,
		.payload = rows->payload.data,
		.labels = stack ? rows->labels : NULL,
	};

	if (schema < 0 || rows->payload.failed)
		rows->output->lost(rows->output, 1);
	else
		rows->output->event(rows->output, &event);
	rt_buffer_clear(&rows->payload);
}

static void put_value(struct rt_buffer *payload, enum nt_type type, union rt_row_value value)
{
	size_t length;
	uint8_t *at;

	switch (type) {
	case NT_ARRAY: /* text, as Universal.System has it */
		length = strnlen(value.text, NT_MAX_ELEMENTS);
		rt_put_uint(payload, length, sizeof(uint16_t));
		rt_put(payload, value.text, length);
		break;
	case NT_UTF16_STRING:
		length = strnlen(value.text, MAX_STRING);
		at = rt_buffer_extend(payload, 2 * (length + 1));
		if (at)
			payload->size =
				rt_utf16_from_utf8(at, (const uint8_t *)value.text, length) -
				payload->data;
		break;
	case NT_VARUINT:
		rt_put_varuint(payload, value.number);
		break;
	default:
		rt_put_uint(payload, value.number, type == NT_U64 ? 8 : 4);
	}
}

void rt_rows_write(const struct rt_row_target *target, enum rt_row_kind kind,
		   const union rt_row_value *values)
{
	struct nt_schema schema = rt_row_schema(kind);

	for (size_t i = 0; i < schema.field_count; i++)
		put_value(&target->rows->payload, schema.fields[i].type, values[i]);
	write_row(target->rows, kind, &target->moment, NULL);
}

void rt_rows_write_payload(const struct rt_row_target *target, enum rt_row_kind kind,
			   const void *payload, size_t size)
{
	rt_put(&target->rows->payload, payload, size);
	write_row(target->rows, kind, &target->moment, NULL);
}

void rt_rows_write_location(const struct rt_row_target *target, uint64_t table, uint64_t offset,
			    const uint32_t location[3])
{
	struct rt_buffer *payload = &target->rows->payload;

	rt_put_uint(payload, table, sizeof(table));
	rt_put_varuint(payload, offset);
	rt_put_uint(payload, 3, sizeof(uint16_t));
	for (size_t i = 0; i < 3; i++)
		rt_put_varuint(payload, location[i]);
	write_row(target->rows, RT_ROW_LINES + NT_LINES_FRAME, &target->moment, NULL);
}

/*
 * PerfView shows the sum of the values as milliseconds, and they are whole numbers. Rounding up
 * or down by chance keeps each function's sum right at any rate.
 */
static uint64_t weight(const struct rt_rows *rows, const struct rt_sample *sample)
{
	uint64_t chance = rt_hash(&rows->output->samples, sizeof(rows->output->samples), 0);

	return ((sample->weight ?: rows->period) + chance % RT_MS) / RT_MS;
}

static void write_thread_sample(struct rt_rows *rows, const struct rt_moment *moment,
				enum nt_sample_type type, const struct rt_stack *stack)
{
	rt_put_uint(&rows->payload, type, sizeof(int32_t));
	write_row(rows, RT_ROW_THREAD_SAMPLE, moment, stack);
}

static void remember(struct rt_rows *rows, const struct rt_moment *moment, uint64_t span,
		     const struct rt_stack *stack)
{
	struct rt_latest_sample *latest =
		rt_map_put(&rows->latest, &moment->cpu, sizeof(moment->cpu));

	if (!latest)
		return;
	latest->tid = moment->tid;
	latest->end = moment->time + span;
	latest->stack.depth = stack->depth;
	memcpy(latest->stack.addresses, stack->addresses, stack->depth * sizeof(uint64_t));
}

/* PerfView reads the first and dotnet-trace the second, which is wrong in the other order. */
static void write_cpu(struct rt_rows *rows, const struct rt_moment *moment,
		      const struct rt_sample *sample, const struct rt_stack *stack)
{
	rt_put_varuint(&rows->payload, weight(rows, sample));
	write_row(rows, RT_ROW_CPU, moment, stack);
	write_thread_sample(rows, moment, NT_SAMPLE_ON_CPU, stack);
	rows->output->samples++;
	if (rows->has_blocked)
		remember(rows, moment, sample->weight ?: rows->period, stack);
}

/*
 * dotnet-trace would charge the cswitch all the time up to the thread's next sample. A marker
 * gives that back to the sample whose period it is, or else to no function.
 */
static void write_cswitch(struct rt_rows *rows, const struct rt_moment *moment,
			  const struct rt_sample *sample, const struct rt_stack *stack)
{
	const struct rt_latest_sample *open = NULL;

	rows->has_blocked = true;
	rt_map_each(latest, &rows->latest)
		if (latest->tid == moment->tid && latest->end > (open ? open->end : moment->time))
			open = latest;
	rt_put_varuint(&rows->payload, sample->weight);
	write_row(rows, RT_ROW_CSWITCH, moment, stack);
	write_thread_sample(rows, moment, NT_SAMPLE_OFF_CPU, open ? &open->stack : NULL);
}

void rt_rows_sample(struct rt_rows *rows, const struct rt_moment *moment,
		    struct rt_process *process, const struct rt_sample *sample,
		    const struct rt_stack *stack)
{
	const struct rt_thread *thread = rt_threads_find(&process->threads, (pid_t)moment->tid);
	char name[RT_NAME_SIZE + 1] = "";

	memcpy(name, !*sample->thread_name && thread ? thread->name : sample->thread_name,
	       RT_NAME_SIZE);
	if (*name)
		rows->output->name_thread(rows->output, moment->pid, moment->tid, name);
	rt_naming_write(&(struct rt_row_target){ rows, *moment }, process, stack);
	if (sample->kind == RT_SAMPLE_CPU)
		write_cpu(rows, moment, sample, stack);
	else if (sample->kind == RT_SAMPLE_OFF_CPU)
		write_cswitch(rows, moment, sample, stack);
}

void rt_rows_end_burst(struct rt_rows *rows, const struct rt_moment *moment)
{
	write_thread_sample(rows, moment, NT_SAMPLE_OFF_CPU, NULL);
}

void rt_rows_forget(struct rt_rows *rows)
{
	rows->lines.segment++;
	rows->metadata_ids += rows->metadata.count;
	rt_dict_free(&rows->metadata);
	rt_dict_free(&rows->latest.dict); /* stacks whose names are behind the boundary */
}

void rt_rows_free(struct rt_rows *rows)
{
	rt_rows_forget(rows);
	rt_lines_close(&rows->lines);
	rt_descriptions_free(&rows->descriptions);
	rt_buffer_free(&rows->payload);
	rt_buffer_free(&rows->spare);
}
