// SPDX-License-Identifier: MIT
/* NetTrace version 6: the part of a trace that the filter takes, or several traces as one. */
#include <sys/param.h>

#include "nettrace/write/writer.h"
#include "user/trace/export/copy.h"

#define CHECKPOINT_EVENTS 16384

static void write_blocks(void *out, const void *data, size_t size, const struct nt_totals *totals)
{
	(void)totals;
	fwrite(data, 1, size, out);
}

/* The kinds that TraceEvent 3.1.23 refuses are left out; the reader has put them in the schema. */
static void copy_labels(struct nt_labels *labels, const struct nt_read_labels *from)
{
	rt_buffer_clear(&labels->bytes);
	if (from->activity)
		nt_labels_add(labels, NT_LABEL_ACTIVITY, from->activity, 16);
	if (from->related)
		nt_labels_add(labels, NT_LABEL_RELATED, from->related, 16);
	for (size_t i = 0; i < from->count; i++) {
		const struct rt_cursor *label = &from->others[i].bytes;

		nt_labels_add(labels, *label->at, label->at + 1, rt_cursor_left(label) - 1);
	}
}

static void copy_event(struct nt_writer *writer, int stream, struct rt_copy *copy,
		       struct nt_labels *labels)
{
	const struct nt_read_event *event = &copy->event;

	if (!copy->schema->id) {
		struct nt_schema schema = rt_copy_schema(copy, event->schema);

		copy->schema->id = nt_writer_schema(writer, &schema);
		copy->error = MIN(copy->schema->id, 0);
	}
	if (copy->error)
		return;
	copy_labels(labels, event->labels);
	if (*event->thread->name)
		nt_writer_name_thread(writer, copy->pid, event->thread->tid, event->thread->name);
	nt_writer_event(writer, stream,
			&(struct nt_event){ .schema = copy->schema->id,
					    .pid = copy->pid,
					    .tid = event->thread->tid,
					    .cpu = event->cpu,
					    .time = copy->time,
					    .sorted = true,
					    .depth = event->stack->depth,
					    .stack = event->stack->frames,
					    .size = event->size,
					    .payload = event->payload,
					    .labels = labels });
}

static void copy_events(struct nt_writer *writer, struct rt_copy *copy, FILE *out)
{
	int stream = nt_writer_add_stream(writer);
	struct nt_labels labels = { 0 };

	copy->error = MIN(stream, 0);
	for (uint64_t count = 1; !ferror_unlocked(out) && rt_copy_next(copy); count++) {
		nt_writer_lost(writer, stream, copy->lost);
		copy_event(writer, stream, copy, &labels);
		if (count % CHECKPOINT_EVENTS == 0)
			nt_writer_checkpoint(writer, 0, false);
	}
	nt_writer_lost(writer, stream, copy->lost);
	nt_writer_close(writer);
	rt_buffer_free(&labels.bytes);
}

int rt_export_nettrace(FILE *out, const struct rt_conversion *conversion)
{
	struct nt_writer *writer;
	struct rt_copy copy;
	int err = rt_copy_open(&copy, conversion, true)
			  ?: nt_writer_open(&writer, &copy.header, write_blocks, out);

	conversion->trace->unnamed = true;
	if (!err)
		copy_events(writer, &copy, out);
	return rt_copy_close(&copy) ?: err;
}
