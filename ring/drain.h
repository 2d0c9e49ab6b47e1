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
	const uint32_t *atomic_flag; /* NULL for the spare ring */
	bool atomic;
	bool last;
	uint64_t tail, next, head;
	uint64_t due;	  /* records before this are taken, however late their stamps claim to be */
	uint64_t dropped; /* the control's count, as last seen */
	uint64_t skipped; /* by us, in this pass */
};

struct ring_entry {
	uint64_t tag;
	uint64_t time;
	const uint8_t *payload; /* readable to RING_OVERRUN past its end, until it is released */
};

void ring_reader_init(struct ring_reader *reader, const struct ring_set *set, uint32_t index);

/* The @last pass takes all that was committed, and counts what never was. */
void ring_read_begin(struct ring_reader *reader, bool last);
/* The next record up to the end of @span. */
bool ring_read_next(struct ring_reader *reader, const struct ring_span *span,
		    struct ring_entry *entry);
/* Gives the records read so far back to the writers. */
void ring_read_release(struct ring_reader *reader);
/* Releases, and returns how many records were lost since the pass before. */
uint64_t ring_read_end(struct ring_reader *reader);

/*
 * ring_read_next() for a record of an rseq ring whose tag is that in @entry, the record before.
 * For speed, call it on a local copy of the reader, and store @next back.
 */
static inline bool ring_read_alike(struct ring_reader *reader, const struct ring_span *span,
				   struct ring_entry *entry)
{
	const struct ring_record *record = ring_record_at(&reader->ring, reader->next);

	if (!ring_before(reader->next, reader->head) || record->tag != entry->tag)
		return false;
	entry->time = ring_span_ns(span, record->stamp);
	if (entry->time > span->to.ns)
		return false;
	entry->payload = record->payload;
	reader->next = ring_advance(&reader->ring, reader->next,
				    ring_record_length(ring_tag_size(entry->tag)));
	return true;
}

/* A hint at whether ring_read_alike() will find something. */
static inline uint64_t ring_peek_tag(const struct ring_reader *reader)
{
	return ring_load(&ring_record_at(&reader->ring, reader->next)->tag, RELAXED);
}
