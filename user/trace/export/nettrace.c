// SPDX-License-Identifier: MIT
/* NetTrace version 6: the part of a trace that the filter takes, or several traces as one. */
#include "nettrace/write/writer.h"
#include "user/base/cursor.h"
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

static void skip_label(struct rt_cursor *in, unsigned kind)
{
	if (kind == NT_LABEL_TEXT || kind == NT_LABEL_NUMBER)
		rt_take_string(in);
	if (kind == NT_LABEL_TEXT)
		rt_take_string(in);
	else if (kind == NT_LABEL_NUMBER)
		rt_take_varuint(in);
	else if (kind <= NT_LABEL_TRACE_ID)
		rt_take(in, 16);
	else
		rt_take(in, kind == NT_LABEL_SPAN_ID || kind == NT_LABEL_KEYWORDS ? 8 : 1);
}

/* The kinds that TraceEvent 3.1.23 refuses are left out; the reader has put them in the schema. */
static void copy_labels(struct nt_labels *labels, const struct nt_read_labels *from)
{
	rt_buffer_clear(&labels->bytes);
	if (!from->list_size) {
		if (from->activity)
			nt_labels_add(labels, NT_LABEL_ACTIVITY, from->activity, 16);
		if (from->related)
			nt_labels_add(labels, NT_LABEL_RELATED, from->related, 16);
		return;
	}
	for (struct rt_cursor in = rt_cursor(from->list, from->list_size); rt_cursor_left(&in);) {
		unsigned kind = rt_take_uint(&in, 1) & ~NT_LABEL_LAST;
		const uint8_t *value = in.at;

		skip_label(&in, kind);
		if (kind <= NT_LABEL_NUMBER)
			nt_labels_add(labels, kind, value, in.at - value);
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
