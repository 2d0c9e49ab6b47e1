// SPDX-License-Identifier: MIT
#include "user/trace/export/nettrace4_writer.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "nettrace/write/definitions.h"
#include "user/trace/export/nettrace4_types.h"

#define SIGNATURE NT_MAGIC NT_OLD_SIGNATURE
#define BLOCK_FULL (64 << 10)
#define MAX_INTERVAL (4 << 20) /* between sequence points; it bounds the stacks that are kept */
#define CAPTURE_THREAD 1
#define MAX_GAPS 1024 /* for one loss; TraceEvent takes INT32_MAX events in each */

static void put(struct rt_v4_writer *writer, const void *data, size_t size)
{
	if (size)
		fwrite(data, 1, size, writer->out);
	writer->offset += size;
}

static void put_uint(struct rt_v4_writer *writer, uint64_t value, size_t width)
{
	put(writer, &value, width);
}

static void begin_object(struct rt_v4_writer *writer, const char *type, uint32_t version)
{
	put(writer, (uint8_t[]){ NT_TAG_BEGIN_PRIVATE, NT_TAG_BEGIN_PRIVATE, NT_TAG_NULL }, 3);
	put(writer, (uint32_t[]){ version, version, strlen(type) }, 12);
	put(writer, type, strlen(type));
	put_uint(writer, NT_TAG_END, 1);
}

/* Leaves @rows empty. */
static void put_block(struct rt_v4_writer *writer, const char *type, const void *header,
		      size_t header_size, struct rt_buffer *rows)
{
	begin_object(writer, type, 2);
	put_uint(writer, header_size + rows->size, 4);
	put_uint(writer, 0, -writer->offset % 4);
	put(writer, header, header_size);
	put(writer, rows->data, rows->size);
	put_uint(writer, NT_TAG_END, 1);
	writer->failed |= rows->failed;
	rt_buffer_clear(rows);
}

static void put_rows(struct rt_v4_writer *writer, const char *type, uint64_t first, uint64_t last,
		     struct rt_buffer *rows)
{
	struct __attribute__((packed)) {
		uint16_t size, flags;
		uint64_t first, last;
	} header = { sizeof(header), NT_EVENT_BLOCK_COMPRESSED, first, last };

	put_block(writer, type, &header, sizeof(header), rows);
}

static void flush(struct rt_v4_writer *writer)
{
	uint32_t stacks[] = { writer->written_stacks + 1,
			      writer->stacks.count - writer->written_stacks };

	if (stacks[1])
		put_block(writer, "StackBlock", stacks, sizeof(stacks), &writer->new_stacks);
	writer->written_stacks = writer->stacks.count;
	if (writer->events.size || writer->events.failed)
		put_rows(writer, "EventBlock", writer->first_time, writer->time, &writer->events);
	writer->row = (struct rt_v4_row){ 0 };
}

static void sequence_point(struct rt_v4_writer *writer)
{
	struct __attribute__((packed)) {
		uint64_t time;
		uint32_t count;
		uint64_t thread;
		uint32_t sequence;
	} point = { writer->time, 1, CAPTURE_THREAD, writer->sequence };

	flush(writer);
	put_block(writer, "SPBlock", &point, sizeof(point), &writer->events);
	rt_dict_free(&writer->stacks);
	writer->written_stacks = 0;
	writer->last_point = writer->offset;
}

void rt_v4_lost(struct rt_v4_writer *writer, uint64_t time, uint64_t count)
{
	for (unsigned gaps = 0; count && gaps < MAX_GAPS; gaps++) {
		uint32_t gap = MIN(count, INT32_MAX);

		flush(writer);
		writer->time = MAX(writer->time, time);
		writer->sequence += gap;
		count -= gap;
		sequence_point(writer);
	}
}

uint32_t rt_v4_schema(struct rt_v4_writer *writer, const struct nt_schema *schema)
{
	struct rt_buffer *payload = &writer->scratch, row = { 0 };

	rt_buffer_clear(payload);
	rt_v4_put_schema(payload, ++writer->schemas, schema);
	writer->failed |= payload->failed;
	rt_put_uint(&row, NT_ROW_SIZE, 1);
	rt_put_varuint(&row, writer->time);
	rt_put_varuint(&row, payload->size);
	rt_put(&row, payload->data, payload->size);
	put_rows(writer, "MetadataBlock", writer->time, writer->time, &row);
	rt_buffer_free(&row);
	return writer->schemas;
}

static uint32_t stack_id(struct rt_v4_writer *writer, const uint64_t *stack, size_t depth)
{
	uint32_t known = writer->stacks.count;
	int index = rt_dict_intern(&writer->stacks, stack, depth * sizeof(*stack));

	if (writer->stacks.count > known)
		nt_put_stack(&writer->new_stacks, stack, depth, writer->narrow);
	writer->failed |= index < 0;
	return MAX(index + 1, 0);
}

static uint8_t put_changed(struct rt_buffer *out, uint8_t flag, uint64_t last, uint64_t now)
{
	if (last == now)
		return 0;
	rt_put_varuint(out, now);
	return flag;
}

static uint8_t put_changed_id(struct rt_buffer *out, uint8_t flag, const uint8_t *last,
			      const uint8_t *now)
{
	if (!memcmp(last, now, 16))
		return 0;
	rt_put(out, now, 16);
	return flag;
}

static void put_row(struct rt_v4_writer *writer, const struct rt_v4_row *row, const void *payload)
{
	const struct rt_v4_row *last = &writer->row;
	struct rt_buffer *out = &writer->events;
	size_t start = out->size;
	uint8_t flags = NT_ROW_SORTED;

	rt_put_uint(out, 0, 1);
	flags |= put_changed(out, NT_ROW_METADATA, last->schema, row->schema);
	if (!start || row->cpu != last->cpu) {
		flags |= NT_ROW_CAPTURE;
		rt_put_varuint(out, start ? 0 : writer->sequence);
		rt_put_varuint(out, CAPTURE_THREAD);
		rt_put_varuint(out, row->cpu);
	}
	flags |= put_changed(out, NT_ROW_THREAD, last->tid, row->tid);
	flags |= put_changed(out, NT_ROW_STACK, last->stack, row->stack);
	rt_put_varuint(out, row->time - last->time);
	flags |= put_changed_id(out, NT_ROW_ACTIVITY, last->activity, row->activity);
	flags |= put_changed_id(out, NT_ROW_RELATED, last->related, row->related);
	flags |= put_changed(out, NT_ROW_SIZE, last->size, row->size);
	rt_put(out, payload, row->size);
	if (!out->failed)
		out->data[start] = flags;
	if (!start)
		writer->first_time = row->time;
	writer->row = *row;
	writer->time = row->time;
	writer->sequence++;
}

void rt_v4_event(struct rt_v4_writer *writer, uint32_t schema, uint64_t time,
		 const struct nt_read_event *event)
{
	struct rt_v4_row row = { schema, event->cpu, .size = event->size, .tid = event->thread->tid,
				 .time = MAX(time, writer->time) };

	if (event->size > NT_MAX_PAYLOAD) {
		rt_v4_lost(writer, time, 1);
		return;
	}
	/* Even an empty one, as old TraceEvent gives a row without an id the stack before it. */
	row.stack = stack_id(writer, event->stack->frames, MIN(event->stack->depth, NT_MAX_FRAMES));
	if (event->labels->activity)
		memcpy(row.activity, event->labels->activity, sizeof(row.activity));
	if (event->labels->related)
		memcpy(row.related, event->labels->related, sizeof(row.related));
	put_row(writer, &row, event->payload);
	if (writer->offset - writer->last_point > MAX_INTERVAL)
		sequence_point(writer);
	else if (writer->events.size + writer->new_stacks.size > BLOCK_FULL)
		flush(writer);
}

void rt_v4_open(struct rt_v4_writer *writer, FILE *out, const struct nt_header *header,
		struct rt_v4_process process)
{
	struct nt_date date = nt_date(&header->start_utc);

	*writer = (struct rt_v4_writer){ .out = out, .narrow = header->narrow };
	put(writer, SIGNATURE, sizeof(SIGNATURE) - 1);
	begin_object(writer, "Trace", 4);
	put(writer, &date, sizeof(date));
	put_uint(writer, header->start, 8);
	put_uint(writer, 1000000000, 8);
	put_uint(writer, header->narrow ? 4 : 8, 4);
	put(writer, &process, sizeof(process));
	put_uint(writer, NT_TAG_END, 1);
}

int rt_v4_close(struct rt_v4_writer *writer)
{
	sequence_point(writer);
	put_uint(writer, NT_TAG_NULL, 1);
	rt_buffer_free(&writer->new_stacks);
	rt_buffer_free(&writer->events);
	rt_buffer_free(&writer->scratch);
	return writer->failed ? -ENOMEM : 0;
}
