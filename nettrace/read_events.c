// SPDX-License-Identifier: MIT
/*
 * Event blocks, and their merge by time. A block is decoded twice: on arrival, to check it, count
 * its gaps and split it into runs whose time never steps back; then as its events go out. So a
 * waiting event takes no more memory than it does in the file.
 */
#include <stdlib.h>

#include "nettrace/read_state.h"

#define ROW_REFERENCES (NT_ROW_METADATA | NT_ROW_CAPTURE | NT_ROW_THREAD | NT_ROW_STACK)

/* A place in a block, with the row before it. */
struct run {
	struct nt_cursor in;
	struct nt_read_event event;
	uint64_t ticks;
	uint32_t sequence;
	uint32_t schema_id, stack_id;
	uint64_t thread_index, capture_index;
	struct nt_thread_row *capture;
	struct nt_read_block *block;
};

struct waiting {
	uint64_t ticks;
	uint64_t offset;
	struct run *run;
};

#define RUN_COST (sizeof(struct run) + 2 * sizeof(struct waiting))

static const struct nt_read_stack no_stack;

/*
 * The common row differs from the one before only by less than 16,384 ticks and in its payload's
 * bytes. Returns the size of its header, or 0 for any other row. Takes no branch on the time.
 */
static inline size_t plain_header(const uint8_t *at, size_t left, size_t size, uint64_t *delta)
{
	unsigned two_bytes;

	if (left < size + 3 || at[0] || at[1] & at[2] & 0x80)
		return 0;
	two_bytes = at[1] >> 7;
	*delta = (at[1] & 0x7f) | (at[2] << 7 & -two_bytes);
	return 2 + two_bytes;
}

/* These return the row's enum nt_row_flag. */
static unsigned take_compressed(struct run *run)
{
	struct nt_cursor *in = &run->in;
	unsigned flags = nt_take_uint(in, 1);

	if (flags & NT_ROW_METADATA)
		run->schema_id = nt_take_varuint(in);
	if (flags & NT_ROW_CAPTURE) {
		run->sequence += nt_take_varuint(in);
		run->capture_index = nt_take_varuint(in);
		run->event.cpu = nt_take_varuint(in);
	}
	if (flags & NT_ROW_THREAD)
		run->thread_index = nt_take_varuint(in);
	if (flags & NT_ROW_STACK)
		run->stack_id = nt_take_varuint(in);
	run->sequence++;
	run->ticks += nt_take_varuint(in);
	if (flags & NT_ROW_LABELS)
		nt_take_varuint(in);
	if (flags & NT_ROW_SIZE)
		run->event.size = nt_take_varuint(in);
	run->event.payload = nt_take(in, run->event.size).at;
	return flags;
}

/* The format and TraceEvent disagree on the sense of the sorted bit here, so it is not used. */
static unsigned take_uncompressed(struct run *run)
{
	struct nt_cursor row = nt_take(&run->in, nt_take_uint(&run->in, 4));

	run->schema_id = nt_take_uint(&row, 4) & INT32_MAX;
	run->sequence = nt_take_uint(&row, 4);
	run->thread_index = nt_take_uint(&row, 8);
	run->capture_index = nt_take_uint(&row, 8);
	run->event.cpu = nt_take_uint(&row, 4);
	run->stack_id = nt_take_uint(&row, 4);
	run->ticks = nt_take_uint(&row, 8);
	nt_take(&row, 4); /* its labels */
	run->event.size = nt_take_uint(&row, 4);
	run->event.payload = nt_take(&row, run->event.size).at;
	run->in.failed = row.failed;
	return ROW_REFERENCES;
}

static unsigned take_row(struct run *run)
{
	return run->block->compressed ? take_compressed(run) : take_uncompressed(run);
}

/* Looks up what @flags says has changed. Returns NULL, or what is not defined. */
static const char *resolve(struct nt_reader *reader, struct run *run, unsigned flags)
{
	struct nt_read_event *event = &run->event;

	if (flags & NT_ROW_METADATA)
		event->schema = nt_scope_find(&reader->schemas, run->schema_id);
	if (flags & NT_ROW_CAPTURE)
		run->capture = nt_scope_find(&reader->threads, run->capture_index);
	if (flags & NT_ROW_THREAD)
		event->thread = nt_scope_find(&reader->threads, run->thread_index);
	if (flags & NT_ROW_STACK)
		event->stack =
			run->stack_id ? nt_scope_find(&reader->stacks, run->stack_id) : &no_stack;
	if (!event->schema)
		return "schema";
	if (!event->thread || !run->capture)
		return "thread";
	return event->stack ? NULL : "stack";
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
	struct waiting entry = { scan->ticks, offset, malloc(sizeof(*scan)) }, *heap;
	size_t at = reader->heap.size / sizeof(entry);

	if (!entry.run || !nt_buffer_extend(&reader->heap, sizeof(entry))) {
		free(entry.run);
		nt_reader_stop(reader, NT_DAMAGED, offset, "out of memory");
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

static bool check_row(struct nt_reader *reader, struct run *scan, unsigned flags, uint64_t offset)
{
	const char *missing;

	if (scan->in.failed)
		return nt_reader_stop(reader, NT_DAMAGED, offset, "a malformed event");
	missing = resolve(reader, scan, flags);
	if (missing)
		return nt_reader_stop(reader, NT_DAMAGED, offset, "an event of an undefined %s",
				      missing);
	nt_count_gap(reader, scan->capture, scan->sequence - 1);
	return true;
}

static void skip_plain_rows(struct run *scan)
{
	const uint8_t *at = scan->in.at, *end = scan->in.end;
	uint64_t ticks = scan->ticks, delta;
	size_t size = scan->event.size, header;
	uint32_t count = 0;

	for (; (header = plain_header(at, end - at, size, &delta)); count++) {
		at += header + size;
		ticks += delta;
	}
	scan->in.at = at;
	scan->ticks = ticks;
	scan->sequence += count;
}

static void scan_rows(struct nt_reader *reader, struct run *scan)
{
	struct run *run = NULL;

	while (nt_left(&scan->in)) {
		uint64_t offset = nt_offset(scan->block, scan->in.at), before = scan->ticks;
		unsigned flags = take_row(scan) | (run ? 0 : ROW_REFERENCES);

		if (!check_row(reader, scan, flags, offset))
			return;
		if (!run || scan->ticks < before)
			run = add_run(reader, scan, offset);
		if (!run)
			return;
		if (flags & NT_ROW_SORTED)
			reader->horizon = scan->ticks;
		if (scan->block->compressed)
			skip_plain_rows(scan);
		run->in.end = scan->in.at;
		scan->capture->sequence = scan->sequence;
	}
}

void nt_read_events(struct nt_reader *reader, struct nt_read_block *block)
{
	struct run scan = { .in = nt_cursor(block->data, block->size), .block = block };
	size_t header_size = nt_take_uint(&scan.in, 2);

	block->compressed = nt_take_uint(&scan.in, 2) & NT_EVENT_BLOCK_COMPRESSED;
	if (header_size < NT_EVENT_BLOCK_HEADER || nt_take(&scan.in, header_size - 4).failed)
		nt_reader_stop(reader, NT_DAMAGED, block->offset, "a malformed event block");
	else
		scan_rows(reader, &scan);
}

static inline void advance_oldest_run(struct nt_reader *reader)
{
	struct waiting *oldest = heap_of(reader);
	struct run *run = oldest->run;
	size_t left = nt_left(&run->in), header;
	uint64_t delta;

	header = run->block->compressed ? plain_header(run->in.at, left, run->event.size, &delta)
					: 0;
	if (header) {
		run->ticks += delta;
		run->event.payload = run->in.at + header;
		run->in.at += header + run->event.size;
	} else if (left) {
		resolve(reader, run, take_row(run));
	} else {
		remove_oldest_run(reader);
		return;
	}
	sift_down(reader, (struct waiting){ run->ticks, oldest->offset, run });
}

static inline bool oldest_is_released(const struct nt_reader *reader)
{
	return reader->heap.size &&
	       (reader->draining || reader->ended || heap_of(reader)->ticks <= reader->horizon ||
		reader->held > reader->source.max_held);
}

const struct nt_read_event *nt_reader_next(struct nt_reader *reader)
{
	struct run *run;

	if (reader->given)
		advance_oldest_run(reader);
	while (!(reader->given = oldest_is_released(reader))) {
		if (reader->ended)
			return NULL;
		if (reader->draining)
			nt_pass_sequence_point(reader);
		nt_read_next_block(reader);
	}
	run = heap_of(reader)->run;
	if (run->ticks < reader->latest)
		reader->status.disordered++;
	else
		reader->latest = run->ticks;
	run->event.time =
		nt_nanoseconds(&reader->header, (int64_t)(run->ticks - reader->header.start_ticks));
	return &run->event;
}

void nt_drop_events(struct nt_reader *reader)
{
	while (reader->heap.size)
		remove_oldest_run(reader);
	nt_buffer_free(&reader->heap);
}
