/* SPDX-License-Identifier: MIT */
/*
 * The reader's side of one ring. It trusts nothing in the mapping: whatever is written there, it
 * stays in bounds and a pass ends. A pass is begin, next until false, end.
 */
#pragma once

#include "ring/clock.h"
#include "ring/set.h"

struct ring_reader {
	struct ring ring;
	struct ring_set *set;
	uint32_t index;
	bool atomic;
	bool last;
	bool held; /* records stay until ring_read_commit(), and are read strictly in order */
	uint64_t tail, next, head;
	uint64_t due;	  /* records before this are taken even with a stamp from the future */
	unsigned idle;	  /* passes in a row that found nothing */
	uint64_t dropped; /* the control's count, as last seen */
	uint64_t skipped; /* by us, in this pass */
	uint64_t freed;	  /* given back up to here; a damaged record moves @tail on without that */
	uint64_t opened;  /* an overflow ring is accessible up to this position, unless it is 0 */
	uint32_t faulted; /* bytes from the ring's start that are resident */
};

struct ring_entry {
	uint64_t tag;
	uint64_t time;
	const uint8_t *payload; /* readable to RING_OVERRUN past its end, until it is released */
};

void ring_reader_init(struct ring_reader *reader, struct ring_set *set, uint32_t index);

static inline bool ring_is_overflow(const struct ring_reader *reader)
{
	return reader->index > reader->set->shape.cpus;
}

/* The @last pass takes all that was committed, and counts what never was. */
void ring_read_begin(struct ring_reader *reader, bool last);
/* The next record up to the end of @span. */
bool ring_read_next(struct ring_reader *reader, const struct ring_span *span,
		    struct ring_entry *entry);
/* Gives the records read so far back to the writers, unless the reader is @held. */
void ring_read_release(struct ring_reader *reader);
/* Gives them back even so. A @held reader needs this between any two passes. */
void ring_read_commit(struct ring_reader *reader);
/* Releases, and returns how many records were lost since the pass before. */
uint64_t ring_read_end(struct ring_reader *reader);

/* Once the writers are gone: returns the steps that they had not used up to the budget. */
void ring_read_abandon(struct ring_reader *reader);

/*
 * After a pass in the ring's first lap: takes the page faults that its writers will soon come to.
 * A ring that is hardly used stays small.
 */
void ring_read_prefault(struct ring_reader *reader);
/* After a pass: in how many ns to come again, if writers keep the pace that they had in @span. */
uint64_t ring_read_next_visit(const struct ring_reader *reader, const struct ring_span *span);
/* Whether the ring has long been idle, and its next writer will ring the bell. */
bool ring_read_is_idle(const struct ring_reader *reader);

/*
 * The fast way through the records of an rseq ring that lie side by side within the span. No other
 * call may come between begin and end.
 */
struct ring_stretch {
	const uint8_t *at, *end;
	struct ring_line line;
};

/* A hint at whether a stretch is worth beginning: the tag that may come next, or all ones. */
static inline uint64_t ring_next_tag(const struct ring_reader *reader)
{
	return reader->atomic ? UINT64_MAX : ring_record_at(&reader->ring, reader->next)->tag;
}

static inline struct ring_stretch ring_stretch_begin(const struct ring_reader *reader,
						     const struct ring_span *span)
{
	const struct ring_record *first = ring_record_at(&reader->ring, reader->next);
	uint64_t left = reader->head - reader->next,
		 to_wrap = reader->ring.wrap - (uint32_t)reader->next;

	return (struct ring_stretch){
		.at = (const uint8_t *)first,
		.end = (const uint8_t *)first + (left < to_wrap ? left : to_wrap),
		.line = *ring_span_line(span, first->stamp),
	};
}

/* Gives the next record, if the stretch has one, and stays before it. */
static inline bool ring_stretch_peek(const struct ring_stretch *stretch, struct ring_entry *entry)
{
	const struct ring_record *record = (const struct ring_record *)stretch->at;
	uint64_t ticks;

	if (stretch->at >= stretch->end)
		return false;
	ticks = rt_atomic_load(&record->stamp, RELAXED) - stretch->line.stamp;
	*entry = (struct ring_entry){ rt_atomic_load(&record->tag, RELAXED),
				      ring_line_ns(&stretch->line, ticks), record->payload };
	return ticks <= stretch->line.width;
}

/* Moves past it. Its length must be at most the ring's @max_length. */
static inline void ring_stretch_take(struct ring_stretch *stretch, size_t size)
{
	__builtin_prefetch(stretch->at + 2048); /* from the writer's cache */
	stretch->at += ring_record_length(size);
}

static inline void ring_stretch_end(struct ring_reader *reader, const struct ring_stretch *stretch)
{
	const uint8_t *first = (const uint8_t *)ring_record_at(&reader->ring, reader->next);
	uint64_t next = ring_advance(&reader->ring, reader->next, stretch->at - first);

	reader->next = ring_before(reader->head, next) ? reader->head : next;
}
