// SPDX-License-Identifier: MIT
/* Turns a ring's records into rows. Those of one thread that lie side by side go as a run. */
#include "user/base/log.h"
#include "user/session/sources/label_lists.h"
#include "user/session/sources/ring_source.h"
#include "user/session/sources/runtime_source.h"
#include "user/session/sources/transcode.h"

/* Writers get their room back in steps of this much, not only at the end of a pass. */
#define RELEASE_STEP (64 << 10)
#define UNKNOWN_CPU UINT32_MAX
/* A run takes a record that has none of these. */
#define RARE_FLAGS (RT_TID_FLAGS & ~(RT_TID_ACTIVITY | RT_TID_START | RT_TID_STOP | RT_TID_REMOTE))

struct cursor {
	struct ring_stretch stretch;
	struct nt_run run;
};

/* A span's two records: their tags, and the writer's ids of their schemas. */
struct pair {
	uint64_t start, stop;
	uint32_t start_schema, stop_schema;
};

static uint8_t *scratch(struct rt_ring_source *source)
{
	return source->scratch.data ?: rt_buffer_extend(&source->scratch, RT_TRANSCODED_ROOM);
}

static struct rt_layout define(struct rt_ring_source *source, struct nt_writer *writer,
			       const uint8_t *bytes, size_t size)
{
	struct nt_field fields[RINGTRACE_MAX_FIELDS];
	struct nt_schema schema;
	struct rt_layout layout;
	unsigned declared;
	int id;

	if (!rt_schema_unpack(bytes, size, &schema, fields, &layout))
		return (struct rt_layout){ 0 };
	declared = schema.id;
	id = nt_writer_schema(writer, &schema);
	layout.id = id > 0 ? id : 0;
	rt_event_labels_define(&source->labels, layout.id, &schema);
	if (schema.id != declared && !layout.dynamic)
		rt_log(RINGTRACE_WARNING,
		       "%.200s has two events with id %u, so %.200s is written as %u; give each its own",
		       schema.provider, declared, schema.name, schema.id);
	return layout;
}

static __attribute__((noinline)) void learn_layouts(struct rt_ring_source *source,
						    struct nt_writer *writer, size_t count)
{
	while (rt_count(&source->layouts) < count) {
		uint32_t offset = source->schema_offset, size;
		const void *shared = ring_set_next_schema(&source->set, &offset, &size);
		uint8_t *copy = scratch(source);
		struct rt_layout *added = shared && copy ? rt_extend(&source->layouts, 1) : NULL;

		if (!added)
			return;
		size = size <= RT_MAX_SCHEMA_SIZE ? size : 0;
		*added = define(source, writer, memcpy(copy, shared, size), size);
		source->schema_offset = offset;
	}
}

/* NULL if events with this @tag's schema cannot be written, or it is yet to be learnt. */
INLINE const struct rt_layout *layout_of(const struct rt_ring_source *source, uint64_t tag)
{
	size_t index = ring_tag_schema(tag) - 1;
	const struct rt_layout *layouts = source->layouts.items;

	return index * sizeof(*layouts) < source->layouts.bytes.size && layouts[index].id
		       ? &layouts[index]
		       : NULL;
}

/* Gives @event its schema, and its payload as the trace has it. False if that is not @layout's. */
INLINE bool take_payload(struct rt_ring_source *source, const struct rt_layout *layout,
			 struct nt_event *event)
{
	long size;

	event->schema = layout->id;
	if (layout->fixed)
		return event->size == layout->fixed_size;
	size = rt_transcode(layout, event->payload, event->size, source->scratch.data);
	event->payload = source->scratch.data;
	event->size = size;
	return size >= 0 && size <= NT_MAX_PAYLOAD;
}

static void tell_of_stop(struct rt_ring_source *source, struct rt_pass *pass, uint32_t schema)
{
	const char *span = rt_event_labels_span(&source->labels, schema);

	if (span)
		pass->on_span(pass->flight, span, source->labels.duration);
}

/*
 * The hottest loop: more records with the very @tag of the last, whose payload needs no change. It
 * works on copies, which can stay in registers.
 */
static __attribute__((noinline)) void repeat_events(struct cursor *cursor, uint64_t tag)
{
	struct cursor at = *cursor;
	struct ring_entry entry;

	while (nt_run_has_room(&at.run) && ring_stretch_peek(&at.stretch, &entry) &&
	       entry.tag == tag) {
		ring_stretch_take(&at.stretch, ring_tag_size(tag));
		nt_run_repeat(&at.run, entry.time, entry.payload, ring_tag_size(tag));
	}
	*cursor = at;
}

INLINE bool take_like(struct ring_stretch *stretch, uint64_t tag, struct nt_event *event)
{
	struct ring_entry entry;

	if (!ring_stretch_peek(stretch, &entry) || entry.tag != tag)
		return false;
	ring_stretch_take(stretch, ring_tag_size(tag));
	event->time = entry.time;
	event->size = ring_tag_size(tag);
	event->payload = entry.payload;
	return true;
}

INLINE bool repeat_span(struct rt_ring_source *source, struct nt_writer *writer, struct cursor *at,
			struct pair pair, uint32_t flags)
{
	struct nt_event start = { .schema = pair.start_schema },
			stop = { .schema = pair.stop_schema };
	struct ring_stretch ahead = at->stretch;
	struct rt_record_labels started, stopped;
	uint8_t *list;

	if (!nt_run_has_room(&at->run) || !take_like(&ahead, pair.start, &start) ||
	    !take_like(&ahead, pair.stop, &stop) || !take_span(&started, flags, &start) ||
	    !take_span(&stopped, flags, &stop) || differ(&started, &stopped) || !started.span_id ||
	    !convert_duration(&source->labels, &stop) ||
	    !(list = nt_writer_begin_labels(writer, LIST_ROOM)))
		return false;
	start.ticket = stop.ticket = nt_writer_end_labels(writer, encode(list, &started));
	nt_run_add(writer, &at->run, &start);
	nt_run_add(writer, &at->run, &stop);
	at->stretch = ahead;
	return true;
}

/* Likewise for more spans with nothing inside. No other event needs their label lists. */
static __attribute__((noinline)) void repeat_spans(struct rt_ring_source *source,
						   struct nt_writer *writer, struct cursor *cursor,
						   struct pair pair)
{
	struct cursor at = *cursor;

	if (ring_tag_tid(pair.start) & RT_TID_ROOT)
		while (repeat_span(source, writer, &at, pair, RT_TID_ROOT))
			continue;
	else
		while (repeat_span(source, writer, &at, pair, 0))
			continue;
	*cursor = at;
}

/* Whether two records that were just written make a span for repeat_spans(). */
static bool is_plain_span(const struct rt_ring_source *source, uint64_t start, uint64_t stop)
{
	uint32_t root = ring_tag_tid(start) & RT_TID_ROOT;

	return (ring_tag_tid(start) & RT_TID_FLAGS) == (RT_TID_START | root) &&
	       (ring_tag_tid(stop) & RT_TID_FLAGS) == (RT_TID_STOP | root) &&
	       layout_of(source, start)->fixed && layout_of(source, stop)->fixed &&
	       !source->labels.follows;
}

/* With constant flags, most tests and half of the labels fall away. */
INLINE bool take_run_labels(struct rt_event_labels *labels, struct nt_writer *writer,
			    uint32_t flags, struct nt_event *event)
{
	if (flags == (RT_TID_START | RT_TID_ROOT))
		return take_labels(labels, writer, RT_TID_START | RT_TID_ROOT, event);
	if (flags == (RT_TID_STOP | RT_TID_ROOT))
		return take_labels(labels, writer, RT_TID_STOP | RT_TID_ROOT, event);
	return take_labels(labels, writer, flags, event);
}

/* Whether a run of @thread, as a tag has it, takes a record with @tag. */
static bool joins(uint64_t tag, uint32_t thread)
{
	return (ring_tag_tid(tag) & (~RT_TID_FLAGS | RARE_FLAGS)) == thread;
}

/* Writes the records of @thread that follow @last, which has no stack. Returns their count. */
static __attribute__((noinline)) uint32_t write_run(struct rt_ring_source *source,
						    struct rt_pass *pass,
						    struct rt_ring_stream *stream, uint32_t thread,
						    const struct nt_event *last)
{
	struct nt_writer *writer = pass->writer;
	struct cursor at = { ring_stretch_begin(&stream->reader, &pass->span),
			     nt_run_begin(writer) };
	uint64_t before = 0; /* the tag of the record before */
	const struct rt_layout *layout;
	struct ring_entry entry, next;

	while (nt_run_has_room(&at.run) && ring_stretch_peek(&at.stretch, &entry) &&
	       joins(entry.tag, thread) && (layout = layout_of(source, entry.tag)) &&
	       ring_record_length(ring_tag_size(entry.tag)) <= stream->reader.ring.max_length) {
		uint32_t flags = ring_tag_tid(entry.tag) & RT_TID_FLAGS;
		struct nt_event event = { .pid = last->pid,
					  .tid = last->tid,
					  .time = entry.time,
					  .size = ring_tag_size(entry.tag),
					  .payload = entry.payload };

		ring_stretch_take(&at.stretch, event.size);
		if ((flags && !take_run_labels(&source->labels, writer, flags, &event)) ||
		    !take_payload(source, layout, &event)) {
			nt_writer_lost(writer, stream->id, 1);
			break;
		}
		nt_run_add(writer, &at.run, &event);
		if (!flags && layout->fixed && entry.tag == before)
			repeat_events(&at, entry.tag);
		else if (flags & RT_TID_STOP && pass->on_span)
			tell_of_stop(source, pass, event.schema);
		else if (flags & RT_TID_STOP && ring_stretch_peek(&at.stretch, &next) &&
			 next.tag == before && is_plain_span(source, before, entry.tag))
			repeat_spans(source, writer, &at,
				     (struct pair){ before, entry.tag,
						    layout_of(source, before)->id, event.schema });
		before = entry.tag;
	}
	nt_run_end(writer, &at.run);
	ring_stretch_end(&stream->reader, &at.stretch);
	return at.run.count;
}

/* Takes any record. Returns whether it gave an event. One that should have is counted as lost. */
static bool write_one(struct rt_ring_source *source, struct rt_pass *pass, int stream, uint64_t tag,
		      struct nt_event *event)
{
	uint32_t flags = ring_tag_tid(tag) & RT_TID_FLAGS;
	struct nt_writer *writer = pass->writer;
	const struct rt_layout *layout;
	bool whole;

	if (flags & RT_TID_RUNTIME)
		return rt_runtime_take(&source->stacks, pass, stream, event);
	if (!layout_of(source, tag))
		learn_layouts(source, writer, ring_tag_schema(tag));
	layout = layout_of(source, tag);
	whole = (!(flags & RT_TID_STACK) || rt_event_stacks_take(&source->stacks, event)) &&
		(!(flags & ~RT_TID_STACK) ||
		 rt_event_labels_take(&source->labels, writer, flags, event));
	if (whole && flags & RT_TID_SWITCH)
		return false;
	if (!whole || !layout || !take_payload(source, layout, event)) {
		nt_writer_lost(writer, stream, 1);
		return false;
	}
	if (!nt_writer_event(writer, stream, event))
		return false;
	if (event->depth)
		rt_event_stacks_name(&source->stacks, event);
	if (flags & RT_TID_STOP && pass->on_span)
		tell_of_stop(source, pass, event->schema);
	return true;
}

void rt_ring_records_write(struct rt_ring_source *source, struct rt_pass *pass,
			   struct rt_ring_stream *stream)
{
	struct ring_reader *reader = &stream->reader;
	uint32_t cpus = source->set.shape.cpus;
	struct nt_event event = {
		.pid = source->pid,
		.cpu = reader->index == cpus ? UNKNOWN_CPU : reader->index % (cpus + 1),
	};
	uint64_t released = reader->next, written = 0;
	struct ring_entry entry;

	while (ring_read_next(reader, &pass->span, &entry)) {
		uint32_t thread = ring_tag_tid(entry.tag) & ~RT_TID_FLAGS;

		event.tid = source->tids.pid ? rt_tids_translate(&source->tids, thread) : thread;
		event.time = entry.time;
		event.size = ring_tag_size(entry.tag);
		event.payload = entry.payload;
		event.ticket = event.depth = 0;
		if (write_one(source, pass, stream->id, entry.tag, &event)) {
			written++;
			if (joins(ring_next_tag(reader), thread) && !event.depth &&
			    !(ring_tag_tid(entry.tag) & RT_TID_RUNTIME))
				written += write_run(source, pass, stream, thread, &event);
		}
		/* An overflow ring's release is a system call, and its passes are short. */
		if (reader->next - released >= RELEASE_STEP && !ring_is_overflow(reader)) {
			ring_read_release(reader);
			released = reader->next;
		}
	}
	if (written)
		__atomic_fetch_add(&source->set.header->written, written, __ATOMIC_RELAXED);
}
