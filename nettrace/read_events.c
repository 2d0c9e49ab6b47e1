// SPDX-License-Identifier: MIT
/*
 * Event blocks, and their merge by time. A block is decoded twice: on arrival, to check it, count
 * its gaps and split it into runs whose time never steps back; then as its events go out. So a
 * waiting event takes no more memory than it does in the file.
 */
#include <errno.h>
#include <stdlib.h>

#include "nettrace/read_rows.h"

/* A place in a block, with the row before it. */
struct run {
	struct nt_row row;
	struct nt_read_block *block;
};

struct waiting {
	uint64_t ticks;
	uint64_t offset;
	struct run *run;
};

#define RUN_COST (sizeof(struct run) + 2 * sizeof(struct waiting))

struct block_header {
	bool compressed;
	bool outside; /* of the range */
	uint16_t tally;
};

static const struct nt_read_stack no_stack;

static void resolve_labels(struct nt_reader *reader, struct nt_row *row)
{
	static const struct nt_label_list none;
	const struct nt_label_list *list =
		row->labels_id ? nt_scope_find(&reader->labels, row->labels_id) : &none;
	struct nt_read_event *event = &row->event;

	event->schema = list ? nt_scope_find(&reader->schemas, row->schema_id) : NULL;
	if (!event->schema)
		return;
	event->labels = list->labels;
	if (list->overrides.kinds)
		event->schema = nt_override_schema(reader, event->schema, &list->overrides);
}

/* Looks up what @flags says has changed. What is not defined becomes NULL. */
NT_ALWAYS_INLINE void resolve(struct nt_reader *reader, struct nt_row *row, unsigned flags)
{
	struct nt_read_event *event = &row->event;

	if (flags & NT_ROW_LABELS || (flags & NT_ROW_METADATA && row->labels_id))
		resolve_labels(reader, row);
	else if (flags & NT_ROW_METADATA)
		event->schema = nt_scope_find(&reader->schemas, row->schema_id);
	if (flags & NT_ROW_THREAD)
		event->thread = (struct nt_read_thread *)nt_find_thread(reader, row->thread_index);
	if (flags & NT_ROW_STACK)
		event->stack =
			row->stack_id ? nt_scope_find(&reader->stacks, row->stack_id) : &no_stack;
}

static inline bool older(const struct waiting *a, const struct waiting *b)
{
	return a->ticks < b->ticks || (a->ticks == b->ticks && a->offset < b->offset);
}

static inline struct waiting *heap_of(const struct nt_reader *reader)
{
	return (struct waiting *)reader->heap.data;
}

/* Puts @entry in the place of the oldest. */
static inline void sift_down(struct nt_reader *reader, struct waiting entry)
{
	struct waiting *heap = heap_of(reader);
	size_t count = reader->heap.size / sizeof(*heap), at = 0, child;

	while ((child = 2 * at + 1) < count) {
		child += child + 1 < count && older(&heap[child + 1], &heap[child]);
		if (!older(&heap[child], &entry))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = entry;
}

/* Starts a run with the row that @scan has just taken from @offset. */
static struct run *add_run(struct nt_reader *reader, const struct run *scan, uint64_t offset)
{
	struct waiting entry = { scan->row.ticks, offset, malloc(sizeof(*scan)) }, *heap;
	size_t at = reader->heap.size / sizeof(entry);

	if (!entry.run || !nt_buffer_extend(&reader->heap, sizeof(entry))) {
		free(entry.run);
		nt_reader_fail(reader, -ENOMEM);
		return NULL;
	}
	*entry.run = *scan;
	reader->held += RUN_COST + (scan->block->users++ ? 0 : scan->block->size);
	for (heap = heap_of(reader); at && older(&entry, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = entry;
	return entry.run;
}

static void remove_oldest_run(struct nt_reader *reader)
{
	struct run *run = heap_of(reader)->run;

	reader->heap.size -= sizeof(struct waiting);
	sift_down(reader, *(struct waiting *)(reader->heap.data + reader->heap.size));
	reader->held -= RUN_COST;
	if (!--run->block->users) {
		reader->held -= run->block->size;
		free(run->block);
	}
	free(run);
}

/* NULL if the row is sound. */
static inline const char *fault_of(struct nt_reader *reader, const struct nt_row *row,
				   const struct nt_thread_row *capture)
{
	if (!row->event.schema)
		return nt_scope_find(&reader->schemas, row->schema_id)
			       ? "an event of an undefined label list"
			       : "an event of an undefined schema";
	if (!row->event.thread || !capture)
		return "an event of an undefined thread";
	return row->event.stack ? NULL : "an event of an undefined stack";
}

/*
 * Returns NULL, or the fault of the row at @offset. A block @outside the range is walked only for
 * its sequence numbers and its naming events.
 */
static const char *scan_rows(struct nt_reader *reader, struct run *scan, bool outside,
			     uint64_t *offset)
{
	struct nt_row *row = &scan->row;
	struct nt_thread_row *capture = NULL;
	struct run *run = NULL;
	const char *fault;

	for (unsigned first = NT_ROW_REFERENCES; nt_left(&row->in); first = 0) {
		uint64_t before = row->ticks;
		unsigned flags;

		*offset = nt_offset(scan->block, row->in.at);
		flags = nt_take_row(row, scan->block) | first;
		if (row->in.failed)
			return "a malformed event";
		resolve(reader, row, flags);
		if (flags & NT_ROW_CAPTURE)
			capture = nt_find_thread(reader, row->capture_index);
		fault = fault_of(reader, row, capture);
		if (fault)
			return fault;
		if (flags & NT_ROW_CAPTURE)
			nt_count_gap(reader, capture, row->sequence - 1, row->ticks);
		if (outside && !row->event.schema->naming)
			run = NULL;
		else if ((!run || row->ticks < before) && !(run = add_run(reader, scan, *offset)))
			return NULL;
		if (flags & NT_ROW_SORTED)
			reader->horizon = row->ticks;
		if (scan->block->compressed)
			nt_skip_plain_rows(row);
		if (run)
			run->row.in.end = row->in.at;
		capture->sequence = row->sequence;
	}
	reader->scanned = row->ticks;
	return NULL;
}

/* Fails @in if it is malformed. */
static struct block_header take_block_header(const struct nt_reader *reader, struct nt_cursor *in)
{
	struct nt_cursor fields = nt_take(in, nt_take_uint(in, 2) - 2);
	struct block_header header = { .compressed = nt_take_uint(&fields, 2) &
						     NT_EVENT_BLOCK_COMPRESSED };
	uint64_t first = nt_take_uint(&fields, 8), last = nt_take_uint(&fields, 8);

	if (fields.failed)
		nt_cursor_fail(in);
	header.outside = first && first <= last &&
			 (nt_time(reader, last) < reader->range.from ||
			  nt_time(reader, first) > reader->range.to);
	if (nt_take_uint(&fields, 2) == NT_BLOCK_TALLY_TAG)
		header.tally = nt_take_uint(&fields, 2);
	return header;
}

/* A tally says that the rows have no gap after the first, and that none of them names anything. */
bool nt_skip_events(struct nt_reader *reader, struct nt_cursor start)
{
	struct nt_row row = { .in = start };
	struct block_header header = take_block_header(reader, &row.in);
	struct nt_thread_row *capture;

	if (nt_is_old(reader) || !header.outside || !header.tally || !header.compressed)
		return false;
	nt_take_compressed_header(&row, false);
	capture = row.in.failed ? NULL : nt_find_thread(reader, row.capture_index);
	if (!capture)
		return false;
	nt_count_gap(reader, capture, row.sequence - 1, row.ticks);
	capture->sequence = row.sequence - 1 + header.tally;
	reader->status.skipped++;
	return true;
}

void nt_read_events(struct nt_reader *reader, struct nt_read_block *block)
{
	struct run scan = { .row.in = nt_cursor(block->data, block->size), .block = block };
	struct block_header header = take_block_header(reader, &scan.row.in);
	uint64_t offset = block->offset;
	const char *fault = "a malformed event block";

	block->compressed = header.compressed;
	if (!scan.row.in.failed)
		fault = scan_rows(reader, &scan, header.outside, &offset);
	if (fault && header.outside) /* nothing that was asked for is hurt */
		reader->blind++;
	else if (fault)
		nt_reader_stop(reader, NT_DAMAGED, offset, "%s", fault);
}

void nt_read_old_schemas(struct nt_reader *reader, struct nt_read_block *block)
{
	struct nt_row row = { .in = nt_cursor(block->data, block->size) };
	uint64_t offset = block->offset;

	block->compressed = take_block_header(reader, &row.in).compressed;
	while (nt_left(&row.in) && !reader->ended) {
		offset = nt_offset(block, row.in.at);
		nt_take_row(&row, block);
		if (!row.in.failed)
			nt_read_schema(reader, nt_cursor(row.event.payload, row.event.size),
				       offset);
	}
	if (row.in.failed)
		nt_reader_stop(reader, NT_DAMAGED, offset, "a malformed metadata block");
}

static inline void advance_oldest_run(struct nt_reader *reader)
{
	struct waiting *oldest = heap_of(reader);
	struct run *run = oldest->run;
	struct nt_row *row = &run->row;

	if (!run->block->compressed || !nt_take_plain_row(row)) {
		if (!nt_left(&row->in)) {
			remove_oldest_run(reader);
			return;
		}
		resolve(reader, row, nt_take_row(row, run->block));
	}
	sift_down(reader, (struct waiting){ row->ticks, oldest->offset, run });
}

static inline bool oldest_is_released(const struct nt_reader *reader)
{
	return reader->heap.size &&
	       (reader->draining || reader->ended || heap_of(reader)->ticks <= reader->horizon ||
		reader->held > reader->source.max_held);
}

static inline struct nt_row *next_row(struct nt_reader *reader)
{
	if (reader->given)
		advance_oldest_run(reader);
	while (!(reader->given = oldest_is_released(reader))) {
		if (reader->ended)
			return NULL;
		if (reader->draining)
			nt_pass_sequence_point(reader);
		nt_read_next_block(reader);
	}
	return &heap_of(reader)->run->row;
}

const struct nt_read_event *nt_reader_next(struct nt_reader *reader)
{
	struct nt_read_event *event;
	struct nt_row *row;

	do {
		row = next_row(reader);
		if (!row)
			return NULL;
		event = &row->event;
		event->time = nt_time(reader, row->ticks);
		event->outside = event->time < reader->range.from || event->time > reader->range.to;
	} while (event->outside && !event->schema->naming);
	if (row->ticks >= reader->latest)
		reader->latest = row->ticks;
	else if (!event->outside)
		reader->status.disordered++;
	return event;
}

void nt_drop_events(struct nt_reader *reader)
{
	while (reader->heap.size)
		remove_oldest_run(reader);
	nt_buffer_free(&reader->heap);
}
