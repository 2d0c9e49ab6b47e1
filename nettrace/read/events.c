// SPDX-License-Identifier: MIT
/* Merges the runs of the blocks that wait, a run being entries whose time never steps back. */
#include <stdlib.h>

#include "nettrace/read/blocks.h"

struct nt_run_state {
	struct nt_read_event event;
	const uint8_t *plain_end; /* of the rows that follow @event's entry */
	const struct nt_entry *next, *end;
	const struct nt_label_list *list;
	struct nt_read_block *block;
};

struct waiting {
	uint64_t ticks;
	uint64_t offset;
	struct nt_run_state *run;
};

#define RUN_COST (sizeof(struct nt_run_state) + 2 * sizeof(struct waiting))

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

/* Returns the event's ticks. */
static inline uint64_t take_entry(struct nt_run_state *run)
{
	const struct nt_entry *entry = run->next++;
	struct nt_read_event *event = &run->event;

	__builtin_prefetch(entry + 8);
	event->schema = entry->schema;
	event->thread = &entry->thread->thread;
	event->stack = entry->stack;
	event->cpu = entry->cpu;
	event->size = entry->size;
	event->payload = run->block->data + entry->payload;
	run->plain_end = run->block->data + entry->end;
	if (run->list != entry->list) {
		run->list = entry->list;
		event->labels = entry->list->labels;
	}
	return entry->ticks;
}

/* False at the run's end. */
static inline bool advance(struct nt_run_state *run, uint64_t *ticks)
{
	const uint8_t *at = run->event.payload + run->event.size;

	if (at < run->plain_end) {
		*ticks += nt_plain_step(at);
		run->event.payload = at + nt_plain_size(at);
		return true;
	}
	if (run->next == run->end)
		return false;
	*ticks = take_entry(run);
	return true;
}

static bool add_run(struct nt_reader *reader, struct nt_read_block *block,
		    const struct nt_entry *first, const struct nt_entry *end)
{
	struct nt_run_state *run = malloc(sizeof(*run));
	struct waiting entry = { first->ticks, block->offset + first->payload, run }, *heap;
	size_t at = reader->heap.size / sizeof(entry);

	if (!run || !nt_buffer_extend(&reader->heap, sizeof(entry))) {
		free(run);
		return nt_reader_fail(reader, -ENOMEM);
	}
	*run = (struct nt_run_state){ .next = first, .end = end, .block = block };
	take_entry(run);
	reader->held += RUN_COST + (block->users++ ? 0 : nt_block_cost(block));
	for (heap = heap_of(reader); at && older(&entry, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = entry;
	return true;
}

void nt_queue_events(struct nt_reader *reader, struct nt_read_block *block)
{
	const struct nt_entry *entries = (struct nt_entry *)block->entries.data;
	const uint32_t *starts = (uint32_t *)reader->run_starts.data;
	size_t runs = reader->run_starts.size / sizeof(*starts);

	for (size_t i = 0; i < runs; i++) {
		size_t end = i + 1 < runs ? starts[i + 1] : block->entries.size / sizeof(*entries);

		if (!add_run(reader, block, entries + starts[i], entries + end))
			break;
	}
	nt_buffer_clear(&reader->run_starts);
	if (!block->users)
		nt_release_block(reader, block);
}

static void remove_oldest_run(struct nt_reader *reader)
{
	struct nt_run_state *run = heap_of(reader)->run;

	reader->heap.size -= sizeof(struct waiting);
	sift_down(reader, *(struct waiting *)(reader->heap.data + reader->heap.size));
	reader->held -= RUN_COST;
	if (!--run->block->users) {
		reader->held -= nt_block_cost(run->block);
		nt_release_block(reader, run->block);
	}
	free(run);
}

/* The ticks up to which the oldest events may go out. */
static uint64_t released(const struct nt_reader *reader)
{
	bool all = reader->draining || reader->ended || reader->held > reader->source.max_held;

	return all ? UINT64_MAX : reader->horizon;
}

/* The least of the other runs' ticks. */
static uint64_t second_oldest(const struct nt_reader *reader)
{
	const struct waiting *heap = heap_of(reader);
	size_t count = reader->heap.size / sizeof(*heap);

	if (count < 3)
		return count < 2 ? UINT64_MAX : heap[1].ticks;
	return MIN(heap[1].ticks, heap[2].ticks);
}

static bool starves(const struct nt_reader *reader)
{
	return reader->source.ready && !nt_left(&reader->input) &&
	       !reader->source.ready(reader->source.context);
}

/* Reads until the oldest run's event is released. NULL at the end, or for want of input. */
static struct waiting *await_oldest(struct nt_reader *reader)
{
	while (!reader->heap.size || heap_of(reader)->ticks > released(reader)) {
		if (reader->ended)
			return NULL;
		if (reader->draining)
			nt_pass_sequence_point(reader);
		if (starves(reader))
			return NULL;
		nt_read_next_block(reader);
	}
	return heap_of(reader);
}

/* Whether the oldest run's event is one to give out. */
static bool admit(struct nt_reader *reader, const struct waiting *oldest)
{
	struct nt_read_event *event = &oldest->run->event;
	bool late = oldest->ticks < reader->latest;

	event->time = nt_time(reader, oldest->ticks);
	event->outside = event->time < reader->range.from || event->time > reader->range.to;
	reader->status.disordered += late && !event->outside;
	reader->latest = MAX(reader->latest, oldest->ticks);
	reader->until = late || event->outside || !reader->tick
				? 0
				: MIN(released(reader), second_oldest(reader));
	return !event->outside || event->schema->naming;
}

/* Puts the run that was given in its new place, at @ticks unless it has no @more. */
static __attribute__((noinline)) const struct nt_read_event *next_of_all(struct nt_reader *reader,
									 bool more, uint64_t ticks)
{
	for (struct waiting *oldest = heap_of(reader);; more = advance(oldest->run, &ticks)) {
		if (more)
			sift_down(reader, (struct waiting){ ticks, oldest->offset, oldest->run });
		else if (reader->given)
			remove_oldest_run(reader);
		oldest = await_oldest(reader);
		reader->given = oldest ? oldest->run : NULL;
		if (!oldest)
			return NULL;
		ticks = reader->given_ticks = oldest->ticks;
		if (admit(reader, oldest))
			return &oldest->run->event;
	}
}

const struct nt_read_event *nt_reader_next(struct nt_reader *reader)
{
	struct nt_run_state *run = reader->given;
	uint64_t ticks = reader->given_ticks;
	int64_t time;

	if (!run || !advance(run, &ticks))
		return next_of_all(reader, false, 0);
	time = (int64_t)((ticks - reader->header.start_ticks) * reader->tick);
	if (ticks >= reader->until || time > reader->range.to)
		return next_of_all(reader, true, ticks);
	reader->latest = reader->given_ticks = ticks;
	run->event.time = time;
	return &run->event;
}

void nt_drop_events(struct nt_reader *reader)
{
	while (reader->heap.size)
		remove_oldest_run(reader);
	nt_buffer_free(&reader->heap);
}
