// SPDX-License-Identifier: MIT
/* NetTrace version 6: the part of a trace that the filter takes, or several traces as one. */
#include "nettrace/write/writer.h"
#include "user/trace/export/copy.h"

struct output {
	FILE *file;
	size_t since_point; /* bytes */
};

static void write_blocks(void *context, const void *data, size_t size,
			 const struct nt_totals *totals)
{
	struct output *out = context;

	(void)totals;
	fwrite(data, 1, size, out->file);
	out->since_point += size;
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

static int copy_event(struct nt_writer *writer, int stream, struct rt_copy *copy,
		      const struct nt_labels *labels)
{
	const struct nt_read_event *event = &copy->event;

	if (!copy->schema->id) {
		struct nt_schema schema = rt_copy_schema(copy, event->schema);
		int id = nt_writer_schema(writer, &schema);

		if (id < 0)
			return id;
		copy->schema->id = id;
	}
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
	return 0;
}

static int copy_events(struct nt_writer *writer, struct rt_copy *copy, struct output *out)
{
	int stream = nt_writer_add_stream(writer), err = 0;
	struct nt_labels labels = { 0 };

	if (stream < 0)
		return stream;
	while (!err && !ferror_unlocked(out->file)) {
		const struct nt_read_event *event = rt_copy_next(copy);

		nt_writer_lost(writer, stream, copy->lost);
		if (!event)
			break;
		copy_labels(&labels, event->labels);
		err = copy_event(writer, stream, copy, &labels);
		if (out->since_point > RT_COPY_INTERVAL) {
			nt_writer_sequence_point(writer, 0);
			out->since_point = 0;
		}
	}
	rt_buffer_free(&labels.bytes);
	return err;
}

int rt_export_nettrace(FILE *out, const struct rt_conversion *conversion)
{
	struct output output = { .file = out };
	struct nt_writer *writer;
	struct rt_copy copy;
	int err = rt_copy_open(&copy, conversion, true);

	conversion->trace->unnamed = true;
	err = err ?: nt_writer_open(&writer, &copy.header, write_blocks, &output);
	if (!err) {
		err = copy_events(writer, &copy, &output);
		nt_writer_close(writer);
	}
	return rt_copy_close(&copy) ?: err;
}
