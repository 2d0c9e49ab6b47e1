// SPDX-License-Identifier: MIT
/* Merges the runs of the blocks that wait, a run being entries whose time never steps back. */
#include <stdlib.h>

#include "nettrace/read/blocks.h"

struct nt_read_run {
	struct nt_read_event *entry, *last;
	struct nt_read_block *block;
	uint64_t offset; /* of its start in the input */
};

#define RUN_COST (sizeof(struct nt_read_run) + 2 * sizeof(struct nt_waiting))

static inline bool older(const struct nt_waiting *a, const struct nt_waiting *b)
{
	return __builtin_expect(a->time == b->time, 0) ? a->run->offset < b->run->offset
						       : a->time < b->time;
}

/* A plain row takes over the entry of the row before it. False at the run's end. */
static inline bool advance(const struct nt_reader *reader, struct nt_read_run *run)
{
	struct nt_read_event *entry = run->entry;

	if (entry->plain) {
		const uint8_t *row = entry->payload + entry->size;
		size_t header = nt_plain_size(row);

		entry->time = (int64_t)(entry->time + nt_plain_step(row) * reader->tick);
		entry->payload = row + header;
		entry->plain -= header + entry->size;
		return true;
	}
	if (entry == run->last)
		return false;
	__builtin_prefetch(entry + 8);
	run->entry++;
	return true;
}

static bool add_run(struct nt_reader *reader, struct nt_read_block *block,
		    struct nt_read_event *first, struct nt_read_event *last)
{
	struct nt_read_run *run = malloc(sizeof(*run));

	if (run)
		*run = (struct nt_read_run){ first, last, block, nt_offset(block, first->payload) };
	if (!run || !rt_pqueue_push(&reader->runs, older, { first->time, run })) {
		free(run);
		return nt_reader_fail(reader, -ENOMEM);
	}
	reader->held += RUN_COST + (block->users++ ? 0 : nt_block_cost(block));
	return true;
}

void nt_queue_events(struct nt_reader *reader, struct nt_read_block *block)
{
	struct nt_read_event *entries = block->entries.items;

	rt_each(start, &reader->run_starts) {
		size_t end =
			start < rt_last(&reader->run_starts) ? start[1] : rt_count(&block->entries);

		if (!add_run(reader, block, entries + *start, entries + end - 1))
			break;
	}
	rt_buffer_clear(&reader->run_starts.bytes);
	if (!block->users)
		nt_release_block(reader, block);
}

static void remove_oldest_run(struct nt_reader *reader)
{
	struct nt_read_run *run = rt_pqueue_pop(&reader->runs, older).run;

	reader->held -= RUN_COST;
	if (!--run->block->users) {
		reader->held -= nt_block_cost(run->block);
		nt_release_block(reader, run->block);
	}
	free(run);
}

/* The time up to which the oldest events may go out. */
static int64_t released(const struct nt_reader *reader)
{
	bool all = reader->draining || reader->ended || reader->held > reader->source.max_held;

	return all ? INT64_MAX : reader->horizon;
}

/* The least of the other runs' times. */
static inline int64_t second_oldest(const struct nt_reader *reader)
{
	const struct nt_waiting *heap = reader->runs.items;
	size_t count = rt_count(&reader->runs);

	if (count < 3)
		return count < 2 ? INT64_MAX : heap[1].time;
	return MIN(heap[1].time, heap[2].time);
}

static bool starves(const struct nt_reader *reader)
{
	return reader->source.ready && !rt_cursor_left(&reader->input) &&
	       !reader->source.ready(reader->source.context);
}

/* Reads until the oldest run's event is released. NULL at the end, or for want of input. */
static struct nt_waiting *await_oldest(struct nt_reader *reader)
{
	while (!rt_count(&reader->runs) || reader->runs.items->time > released(reader)) {
		if (reader->ended)
			return NULL;
		if (reader->draining)
			nt_pass_sequence_point(reader);
		if (starves(reader))
			return NULL;
		nt_read_next_block(reader);
	}
	return reader->runs.items;
}

static inline const struct nt_read_event *give(struct nt_reader *reader,
					       const struct nt_waiting *oldest)
{
	reader->given = oldest->run;
	reader->latest = MAX(reader->latest, oldest->time);
	reader->until = MIN(reader->clear, second_oldest(reader));
	return oldest->run->entry;
}

/* Whether the oldest run's event is one to give out. */
static bool admit(struct nt_reader *reader, struct nt_read_event *event)
{
	bool late = event->time < reader->latest;

	event->outside = event->time < reader->range.from || event->time > reader->range.to;
	reader->status.disordered += late && !event->outside;
	reader->clear =
		late || event->outside ? INT64_MIN : MIN(released(reader), reader->range.to);
	return !event->outside || event->schema->naming;
}

static inline void requeue(struct nt_reader *reader, struct nt_read_run *run)
{
	rt_pqueue_replace(&reader->runs, older, { run->entry->time, run });
}

/* The way that suits every event. */
static __attribute__((noinline)) const struct nt_read_event *next_of_all(struct nt_reader *reader)
{
	for (struct nt_waiting *oldest; (oldest = await_oldest(reader));) {
		bool wanted = admit(reader, oldest->run->entry);
		const struct nt_read_event *event = give(reader, oldest);

		if (wanted)
			return event;
		if (advance(reader, oldest->run))
			requeue(reader, oldest->run);
		else
			remove_oldest_run(reader);
	}
	reader->given = NULL;
	return NULL;
}

static __attribute__((noinline)) const struct nt_read_event *
next_after_run(struct nt_reader *reader)
{
	if (reader->given)
		remove_oldest_run(reader);
	return next_of_all(reader);
}

static inline bool is_within(const struct nt_reader *reader, int64_t time, int64_t end)
{
	return time >= reader->latest && time < end;
}

static __attribute__((noinline)) const struct nt_read_event *
next_of_any_run(struct nt_reader *reader)
{
	const struct nt_waiting *oldest = reader->runs.items;

	requeue(reader, reader->given);
	if (!is_within(reader, oldest->time, reader->clear))
		return next_of_all(reader);
	oldest->run->entry->outside = false; /* the row that had the entry before may have been */
	return give(reader, oldest);
}

const struct nt_read_event *nt_reader_next(struct nt_reader *reader)
{
	struct nt_read_run *run = reader->given;

	if (!run || !advance(reader, run))
		return next_after_run(reader);
	if (!is_within(reader, run->entry->time, reader->until))
		return next_of_any_run(reader);
	reader->latest = run->entry->time;
	return run->entry;
}

void nt_drop_events(struct nt_reader *reader)
{
	while (rt_count(&reader->runs))
		remove_oldest_run(reader);
	rt_vector_free(&reader->runs);
}
