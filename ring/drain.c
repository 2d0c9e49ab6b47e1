// SPDX-License-Identifier: MIT
#include "ring/drain.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "ring/overflow.h"

/* After this many empty passes any record does, which costs its writer a system call. */
#define IDLE_PASSES 16
#define MAX_RESCANS 64
/* Pages are faulted in for this many passes like the last, within these bounds. */
#define PREFAULT_PASSES 16
#define MAX_AHEAD (8 << 20)
#define MAX_PREFAULT (2 << 20) /* at a time, which takes about a millisecond */

/*
 * Writers wake the reader when this much of a ring is full. A pass costs some 40 µs whatever it
 * finds, so they do that later if a full ring overflows instead of dropping.
 */
static uint32_t wake_level(const struct ring_reader *reader)
{
	bool overflows =
		reader->set->shape.overflow_size && reader->index < reader->set->shape.cpus;

	return reader->ring.wrap / (overflows ? 2 : 4);
}

void ring_reader_init(struct ring_reader *reader, struct ring_set *set, uint32_t index)
{
	*reader = (struct ring_reader){ ring_set_ring(set, index), set, .index = index };
	if (!ring_is_overflow(reader))
		ring_read_release(reader);
}

static bool open_overflow(struct ring_reader *reader, uint64_t head)
{
	struct ring_set *set = reader->set;

	if (!reader->ring.data) {
		if (!ring_overflow_map(set))
			return false;
		madvise(set->overflow, (size_t)set->shape.cpus * set->shape.overflow_size,
			MADV_DONTFORK);
		reader->ring = ring_set_ring(set, reader->index);
	}
	head = MAX(head, reader->tail); /* a damaged journal can name a lap before the first */
	if (!ring_overflow_open(set, &reader->ring, reader->opened, head))
		return false;
	reader->opened = head;
	return true;
}

void ring_read_begin(struct ring_reader *reader, bool last)
{
	uint64_t head = rt_atomic_load(&reader->ring.control->head, ACQUIRE); /* with the commit */

	if (head - reader->tail > RING_LAP || (uint32_t)head >= reader->ring.wrap || head % 8)
		head = reader->head; /* no writer put that there */
	if (head != reader->tail && ring_is_overflow(reader) && !open_overflow(reader, head)) {
		reader->skipped += last;
		head = reader->tail;
	}
	reader->due = last ? head : reader->head;
	reader->head = head;
	reader->next = reader->tail;
	reader->last = last;
	reader->atomic = reader->index == reader->set->shape.cpus ||
			 rt_atomic_load(&reader->set->header->atomic, RELAXED);
}

static uint64_t tag_at(const struct ring_reader *reader, uint64_t position)
{
	return rt_atomic_load(&ring_record_at(&reader->ring, position)->tag, ACQUIRE);
}

/*
 * Finds the first tag after space whose writers have not yet stored theirs. The first word that is
 * not zero may be a payload whose tag came just behind our back, so look until nothing is earlier.
 * This races with those writers on purpose, and relies on their fence.
 */
static __attribute__((no_sanitize("thread"))) uint64_t skip_gap(const struct ring_reader *reader)
{
	uint64_t found = reader->head;

	for (int scan = 0; scan < MAX_RESCANS; scan++) {
		uint64_t position = reader->next;

		while (ring_before(position, found) &&
		       !rt_atomic_load(&ring_record_at(&reader->ring, position)->tag, ACQUIRE))
			position = ring_advance(&reader->ring, position, sizeof(uint64_t));
		if (!ring_before(position, found))
			return found;
		found = position;
	}
	return reader->head;
}

/* The position after the record at @position, or that same one if no record can have @tag. */
static uint64_t record_end(const struct ring_reader *reader, uint64_t position, uint64_t tag)
{
	size_t length = ring_record_length(ring_tag_size(tag));

	if (length > reader->ring.max_length || ring_before(reader->head, position + length))
		return position;
	return ring_advance(&reader->ring, position, length);
}

/* A record that was there a pass ago, and still claims to be from the future, has a false stamp. */
static bool is_overdue(const struct ring_reader *reader, const struct ring_span *span,
		       uint64_t stamp)
{
	return ring_before(reader->next, reader->due) &&
	       (reader->last || ring_is_future(span, stamp));
}

bool ring_read_next(struct ring_reader *reader, const struct ring_span *span,
		    struct ring_entry *entry)
{
	while (ring_before(reader->next, reader->head)) {
		struct ring_record *record = ring_record_at(&reader->ring, reader->next);
		uint64_t tag = tag_at(reader, reader->next);
		uint64_t end = record_end(reader, reader->next, tag);

		if (reader->atomic && reader->held) {
			tag &= ~RING_TAG_READ; /* by a reader that died before its commit */
			if (!reader->last && (!tag || tag & RING_TAG_PENDING))
				break;
		}
		if (reader->atomic && (!tag || tag & (RING_TAG_PENDING | RING_TAG_READ))) {
			/* Read on past a slow writer, and come back in the next pass. */
			reader->skipped += reader->last && !(tag & RING_TAG_READ);
			if (!tag || end != reader->next) {
				reader->next = tag ? end : skip_gap(reader);
				continue;
			}
		}
		if (end == reader->next) {
			reader->skipped++;
			reader->next = reader->tail = reader->head;
			break;
		}
		*entry = (struct ring_entry){ tag, ring_span_ns(span, record->stamp),
					      record->payload };
		if (entry->time > span->to.ns && !is_overdue(reader, span, record->stamp))
			break;
		entry->time = MIN(entry->time, span->to.ns);
		if (reader->atomic)
			rt_atomic_store(&record->tag, tag | RING_TAG_READ, RELAXED);
		__builtin_prefetch((uint8_t *)record + 1024); /* from the writer's cache */
		reader->next = end;
		return true;
	}
	return false;
}

/* Zeroes an atomic ring's records up to the first that is still unread. */
static void sweep(struct ring_reader *reader)
{
	while (ring_before(reader->tail, reader->next)) {
		uint64_t tag = tag_at(reader, reader->tail);
		uint64_t end = record_end(reader, reader->tail, tag);

		if (!(tag & RING_TAG_READ) || end == reader->tail)
			break;
		memset(ring_record_at(&reader->ring, reader->tail), 0,
		       ring_record_length(ring_tag_size(tag)));
		reader->tail = end;
	}
}

/* Where writers are to wake the reader. Sooner while pages ahead are missing, to get those. */
static uint64_t wake_mark(const struct ring_reader *reader)
{
	uint32_t wrap = reader->ring.wrap;
	uint64_t mark = reader->tail + wake_level(reader);

	if (reader->tail < wrap && reader->faulted < wrap)
		mark = MIN(mark,
			   MAX(reader->tail + RING_STEP, (reader->tail + reader->faulted) / 2));
	return (uint32_t)mark < wrap ? mark : mark + RING_LAP - wrap;
}

static void give_back(struct ring_reader *reader)
{
	struct ring_control *control = reader->ring.control;

	if (reader->atomic)
		sweep(reader);
	else
		reader->tail = reader->next;
	if (ring_is_overflow(reader))
		ring_overflow_release(reader->set, &reader->ring, reader->freed, reader->tail);
	reader->freed = reader->tail;
	rt_atomic_store(&control->tail, reader->tail, RELEASE); /* both to the writers' loads */
	if (!ring_is_overflow(reader))
		rt_atomic_store(&control->limit, wake_mark(reader), RELEASE);
	rt_bell_ring(&control->waiting);
}

void ring_read_release(struct ring_reader *reader)
{
	if (!reader->held)
		give_back(reader);
}

void ring_read_commit(struct ring_reader *reader)
{
	if (!reader->idle)
		give_back(reader);
}

void ring_read_abandon(struct ring_reader *reader)
{
	uint64_t limit = rt_atomic_load(&reader->ring.control->limit, RELAXED);

	if (ring_is_overflow(reader) && limit - reader->freed <= RING_LAP &&
	    (uint32_t)limit <= reader->set->shape.overflow_size)
		ring_overflow_release(reader->set, &reader->ring, reader->freed, limit);
}

static void note_idleness(struct ring_reader *reader)
{
	uint64_t *limit = &reader->ring.control->limit;

	if (ring_is_overflow(reader)) {
		reader->idle = IDLE_PASSES + 1; /* its writers have rung for their full ring */
	} else if (reader->idle < IDLE_PASSES) {
		if (++reader->idle == IDLE_PASSES)
			rt_atomic_store(limit, reader->head, RELAXED);
	} else {
		/* Writers that saw the old limit are done by now. A later one has moved it. */
		reader->idle = rt_atomic_load(limit, RELAXED) == reader->head ? IDLE_PASSES + 1 : 0;
	}
}

void ring_read_prefault(struct ring_reader *reader)
{
	uint64_t ahead = MIN((reader->head - reader->due) * PREFAULT_PASSES, MAX_AHEAD);
	uint64_t from = MAX(reader->faulted, reader->head & -RING_STEP);
	uint64_t to = MIN(roundup(reader->head + ahead, RING_STEP), from + MAX_PREFAULT);
	uint8_t *start = reader->ring.data + from;

	to = MIN(to, reader->ring.wrap);
	if (ring_is_overflow(reader) || !ahead || from >= to)
		return;
	madvise(start - (uintptr_t)start % getpagesize(), to - from, MADV_POPULATE_WRITE);
	reader->faulted = to;
	rt_atomic_store(&reader->ring.control->limit, wake_mark(reader), RELEASE);
}

uint64_t ring_read_next_visit(const struct ring_reader *reader, const struct ring_span *span)
{
	uint64_t grown = ring_distance(&reader->ring, reader->due, reader->head);

	if (!grown)
		return UINT64_MAX;
	/* A reader that comes well before the level spares writers that system call. */
	return (span->to.ns - span->from.ns) / 1024 * (wake_level(reader) / 7 * 4) / grown * 1024;
}

bool ring_read_is_idle(const struct ring_reader *reader)
{
	return reader->idle > IDLE_PASSES;
}

uint64_t ring_read_end(struct ring_reader *reader)
{
	uint64_t dropped = rt_atomic_load(&reader->ring.control->lost, RELAXED),
		 lost = reader->skipped;

	if (reader->head != reader->freed || reader->head != reader->due) {
		ring_read_release(reader);
		reader->idle = 0;
	} else {
		note_idleness(reader);
	}
	/* A count that fell was overwritten, which is one loss. Later ones are added to it. */
	lost += dropped < reader->dropped ? 1 : dropped - reader->dropped;
	reader->dropped = dropped;
	reader->skipped = 0;
	return lost;
}
