// SPDX-License-Identifier: MIT
/* NetTrace version 6: the part of a trace that the filter takes, or several traces as one. */
#include "user/trace/export/nettrace.h"

#include <sys/param.h>

#include "nettrace/write/writer.h"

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

int rt_nettrace_open(struct rt_nettrace *nettrace, FILE *out,
		     const struct rt_conversion *conversion)
{
	struct rt_copy *copy = &nettrace->copy;
	int err;

	*nettrace = (struct rt_nettrace){ .out = out };
	err = rt_copy_open(copy, conversion, true)
		      ?: nt_writer_open(&nettrace->writer, &copy->header, write_blocks, out);
	if (err)
		return rt_copy_close(copy) ?: err;
	nettrace->stream = nt_writer_add_stream(nettrace->writer);
	copy->error = MIN(nettrace->stream, 0);
	return 0;
}

int rt_nettrace_close(struct rt_nettrace *nettrace)
{
	nt_writer_close(nettrace->writer);
	rt_buffer_free(&nettrace->labels.bytes);
	return rt_copy_close(&nettrace->copy);
}

const struct nt_read_event *rt_nettrace_next(struct rt_nettrace *nettrace)
{
	const struct nt_read_event *event = rt_copy_next(&nettrace->copy);

	if (++nettrace->events % CHECKPOINT_EVENTS == 0)
		nt_writer_checkpoint(nettrace->writer, 0, false);
	nt_writer_lost(nettrace->writer, nettrace->stream, nettrace->copy.lost);
	return ferror_unlocked(nettrace->out) ? NULL : event;
}

/* A negative @schema is an error. */
static void write_row(struct rt_nettrace *nettrace, int schema, struct nt_event *row)
{
	struct rt_copy *copy = &nettrace->copy;
	const struct nt_read_thread *thread = copy->event.thread;

	if (schema < 0) {
		copy->error = schema;
		return;
	}
	if (*thread->name)
		nt_writer_name_thread(nettrace->writer, copy->pid, thread->tid, thread->name);
	row->schema = schema;
	row->pid = copy->pid;
	row->tid = thread->tid;
	row->cpu = copy->event.cpu;
	row->time = copy->time;
	row->sorted = true;
	nt_writer_event(nettrace->writer, nettrace->stream, row);
}

void rt_nettrace_keep(struct rt_nettrace *nettrace)
{
	struct rt_copy *copy = &nettrace->copy;
	const struct nt_read_event *event = &copy->event;

	if (!copy->schema->id) {
		struct nt_schema schema = rt_copy_schema(copy, event->schema);

		copy->schema->id = nt_writer_schema(nettrace->writer, &schema);
	}
	copy_labels(&nettrace->labels, event->labels);
	write_row(nettrace, copy->schema->id,
		  &(struct nt_event){ .depth = event->stack->depth,
				      .stack = event->stack->frames,
				      .size = event->size,
				      .payload = event->payload,
				      .labels = &nettrace->labels });
}

void rt_nettrace_add(struct rt_nettrace *nettrace, struct nt_schema schema, const void *payload,
		     size_t size)
{
	schema.keep_id = true;
	write_row(nettrace, nt_writer_schema(nettrace->writer, &schema),
		  &(struct nt_event){ .size = size, .payload = payload });
}

int rt_export_nettrace(FILE *out, const struct rt_conversion *conversion)
{
	struct rt_nettrace nettrace;
	int err = rt_nettrace_open(&nettrace, out, conversion);

	if (err)
		return err;
	conversion->trace->unnamed = true;
	while (rt_nettrace_next(&nettrace))
		rt_nettrace_keep(&nettrace);
	return rt_nettrace_close(&nettrace);
}
