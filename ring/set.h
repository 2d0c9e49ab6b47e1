/* SPDX-License-Identifier: MIT */
/* One process's view of a ring set. It is private, so no other process can change its bounds. */
#pragma once

#include <linux/futex.h>

#include "ring/layout.h"

#define RING_MIN_SIZE (4 << 10)
#define RING_MAX_SIZE (1 << 30)

struct ring_set {
	struct ring_shape shape;
	size_t size; /* of the mapping */
	struct ring_header *header;
	struct ring_control *controls;
	uint8_t *schemas;
	uint8_t *data;
	const uint32_t *reader; /* a robust futex that a reader in another process holds, or NULL */
	uint8_t *overflow;	/* see ring_overflow_map() */
	int32_t *overflow_steps; /* the header's, or a recorder's count for all of its sets */
};

/*
 * Addresses that stay mapped for ever. A critical section that is aborted may be in a page fault,
 * for which nothing can wait, and the kernel sends SIGSEGV if that then finds no mapping.
 */
struct ring_site {
	void *start;
	size_t size;
};

struct ring {
	struct ring_control *control;
	uint8_t *data;
	uint32_t wrap;	     /* no record starts at or past this offset */
	uint32_t max_length; /* of a record */
};

/* One more than the highest number that a CPU of this machine can ever have. */
uint32_t ring_possible_cpus(void);

/* Shares out @bytes, or 4 MiB a CPU for 0. -ERANGE if a ring would be under RING_MIN_SIZE. */
int ring_shape_for(struct ring_shape *shape, uint32_t cpus, uint64_t bytes);

/* Shrinks it until its file, with @extra bytes, is within `ulimit -f`. Unchanged on -EFBIG. */
int ring_shape_fit(struct ring_shape *shape, uint64_t extra);

/* Of its file. */
size_t ring_set_size(const struct ring_shape *shape);
size_t ring_overflow_offset(const struct ring_shape *shape);

/*
 * Sizes the file @fd and lays a ring set out in it; -1 takes anonymous memory. A page becomes
 * resident when a writer or ring_read_prefault() first reaches it.
 */
int ring_set_create(struct ring_set *set, const struct ring_shape *shape, int fd);
/* Maps the ring set that somebody else created in @fd. */
int ring_set_open(struct ring_set *set, int fd);
/* Likewise, but stores do not reach the file. */
int ring_set_open_copy(struct ring_set *set, int fd);
/* Puts a set that has no records or schemas yet into the file @fd, at the same addresses. */
int ring_set_move_to(const struct ring_set *set, int fd);
void ring_set_unmap(struct ring_set *set);
/* Moves a set that nobody uses yet to @site if it fits there, or else makes its place the site. */
void ring_set_settle(struct ring_set *set, struct ring_site *site);
/* Unmaps a settled set, and leaves empty memory in its place unless @site has been forgotten. */
void ring_set_vacate(struct ring_set *set, struct ring_site *site);
/* Returns a view of the header and controls. @set is then only good for unmapping the rest. */
struct ring_set ring_set_split(struct ring_set *set);

/* Index shape.cpus is the spare ring. The overflow rings follow, with no @data until mapped. */
struct ring ring_set_ring(const struct ring_set *set, uint32_t index);

/* Appends a schema, for one writer at a time. False if there is no room. */
bool ring_set_add_schema(struct ring_set *set, const void *schema, uint32_t size);
/* The schema at @offset, which is moved past it, or NULL. Its bytes can change at any time. */
const void *ring_set_next_schema(const struct ring_set *set, uint32_t *offset, uint32_t *size);

static inline bool ring_set_orphaned(const struct ring_set *set)
{
	return set->reader && !(rt_atomic_load(set->reader, RELAXED) & FUTEX_TID_MASK);
}

static inline struct ring_record *ring_record_at(const struct ring *ring, uint64_t position)
{
	return (struct ring_record *)(ring->data + (uint32_t)position);
}

static inline uint64_t ring_advance(const struct ring *ring, uint64_t position, size_t length)
{
	position += length;
	return __builtin_expect((uint32_t)position < ring->wrap, 1)
		       ? position
		       : (position | (RING_LAP - 1)) + 1;
}

/* In bytes, leaving out what records took of the slack. @to is at most a lap after @from. */
static inline uint64_t ring_distance(const struct ring *ring, uint64_t from, uint64_t to)
{
	return to - from - (to >> 32 != from >> 32 ? RING_LAP - ring->wrap : 0);
}

/* How far writers may go while the reader is at @tail. */
static inline uint64_t ring_room_end(uint64_t tail)
{
	return tail + RING_LAP - RING_OVERRUN;
}
