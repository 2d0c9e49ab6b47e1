/* SPDX-License-Identifier: MIT */
/*
 * What lies in a ring set's mapping:
 *
 *	struct ring_header
 *	struct ring_control	one for each possible CPU, then the spare ring's
 *	schemas			appended by the writers; opaque here
 *	data			a ring for each possible CPU, then the spare ring
 *
 * and, if it has overflow rings (overflow.h), each from a multiple of RING_STEP on:
 *
 *	struct ring_control	one for each possible CPU
 *	data			an overflow ring for each; only its first step is in the mapping
 *
 * The CPUs' rings all take rseq writers or all take atomic ones; the two cannot share a ring. The
 * spare ring is always atomic, for a writer whose critical section never gets to its end.
 *
 * A position is a lap in its high half and an offset in its low half. A record is never split: it
 * may run past the ring's wrap offset, into slack, and the next one then starts a new lap.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "user/base/atomic.h"

#define RING_MAGIC 0x31746573676e6972 /* "ringset1" */
#define RING_LAP (1ull << 32)
#define RING_MAX_PAYLOAD UINT16_MAX
#define RING_SCHEMA_SPACE (8 << 20)
/* Copies in 16-byte steps may reach this far past a record. */
#define RING_OVERRUN 16
/* Overflow rings take and give back memory in steps of the largest page. */
#define RING_STEP (64 << 10)

struct ring_shape {
	uint32_t cpus;
	uint32_t ring_size;
	uint32_t spare_size;
	uint32_t overflow_size; /* or 0 */
};

struct ring_header {
	uint64_t magic;
	uint32_t cpus, ring_size, spare_size;
	uint32_t atomic;	 /* the CPUs' rings take atomic writers */
	uint32_t schema_bytes;	 /* released by the writer that appended them */
	uint32_t bell;		 /* wakes a reader that drains this set alone */
	uint32_t closed;	 /* its writers have let go of it */
	uint64_t written;	 /* events that the reader has put in a trace */
	int64_t activity_offset; /* where the writers' threads keep their activities, or 0 */
	uint32_t flight;	 /* its reader is a flight recorder */
	uint32_t snapshot;	 /* set to ask that for one */
	uint32_t blind;		 /* its reader learns of the writers' code only while they live */
	uint32_t showing;	 /* a bell, on which they wait until it has looked */
	uint32_t dismissed;	 /* its reader has let go of it */
	uint32_t overflow_size;
	int32_t overflow_steps; /* in use, unless they are counted with those of other sets */
} __attribute__((aligned(128)));

/* Two cache lines, as some CPUs fetch them in pairs. */
struct ring_control {
	uint64_t head;	   /* the end of the last record committed, or for atomic rings reserved */
	uint64_t limit;	   /* writers stop here, to wake the reader and look at @tail */
	uint64_t tail;	   /* the reader is done with all before this */
	uint64_t lost;	   /* records dropped, ever */
	uint64_t given_up; /* @tail + 1 when a wait ran out; nobody waits until it moves */
	uint32_t waiting;  /* a futex: 1 while writers wait for room */
} __attribute__((aligned(128)));

struct ring_record {
	uint64_t tag;
	uint64_t stamp;
	uint8_t payload[];
};

/*
 * A tag is a schema id (never 0), the payload's size and a thread id. In an atomic ring free
 * space is zero, and a tag also has a state.
 */
#define RING_TAG_PENDING (1ull << 63)
#define RING_TAG_READ (1ull << 62)
/* In a thread id: dropping this record is no loss. */
#define RING_TID_NO_EVENT (1u << 23)

/* The CPUs' rings, the spare ring, and any overflow rings. */
static inline uint32_t ring_count(const struct ring_shape *shape)
{
	return shape->cpus + 1 + (shape->overflow_size ? shape->cpus : 0);
}

static inline uint64_t ring_tag(uint32_t tid, size_t size)
{
	return (uint64_t)tid << 32 | size << 16;
}

static inline uint32_t ring_tag_tid(uint64_t tag)
{
	return tag >> 32;
}

static inline uint32_t ring_tag_size(uint64_t tag)
{
	return (uint16_t)(tag >> 16);
}

static inline uint32_t ring_tag_schema(uint64_t tag)
{
	return (uint16_t)tag;
}

static inline size_t ring_record_length(size_t size)
{
	return sizeof(struct ring_record) + ((size + 7) & ~(size_t)7);
}

static inline bool ring_before(uint64_t a, uint64_t b)
{
	return (int64_t)(a - b) < 0;
}
