/* SPDX-License-Identifier: MIT */
/*
 * The writers' side of a ring set. Appending is async-signal-safe.
 *
 * Each append names a gate: a variable that holds the record's schema id, or 0 once the session
 * has ended. It is read inside the critical section, so closing the gates and then calling
 * ring_writer_close() leaves no writer that can store into the mapping. See struct ring_site.
 *
 * A record is stamped before its section. One that is overtaken is given, by the reader, the time
 * of the record before it, which still lies within its own append.
 */
#pragma once

#include <sys/uio.h>

#include "ring/set.h"

#define RING_USER_SHARDS 31

/* A ring for each CPU, as a critical section reads them. */
struct ring_target {
	struct ring_control *controls;
	uint8_t *data;
	uint64_t ring_size;
	uint32_t rseq_cpus; /* 0 where the rings are atomic */
	uint32_t wrap;
	uint64_t max_length;
};

/* Must stay readable for ever, as a late writer may look at it. */
struct ring_writer {
	struct ring_target target;
	struct ring_target overflow; /* its @data is NULL until a burst */
	struct ring_set set;
	struct ring_site site;
	uint32_t *bell;	  /* wakes the reader */
	uint64_t wait_ns; /* for room in a full ring */
	int32_t budget;	  /* for the overflow rings */

	/* Writers that are in the mapping but outside a critical section. */
	struct {
		uint32_t count;
	} __attribute__((aligned(128))) users[RING_USER_SHARDS];
};

struct ring_message {
	uint64_t stamp;
	uint32_t tid;
	size_t size; /* of all pieces; past RING_MAX_PAYLOAD they are not looked at */
	const struct iovec *pieces;
	size_t count;
};

/* Where a thread's rseq area lies from its thread pointer; 0 until a writer is opened with rseq. */
extern ptrdiff_t ring_rseq_offset __attribute__((visibility("hidden")));

#ifdef __x86_64__
#include "ring/rseq_x86_64.h"
#else
#include "ring/rseq_aarch64.h"
#endif

/* 0, or -ENOSYS if glibc has not registered rseq, or membarrier()'s error. */
int ring_rseq_prepare(void);

/* @rseq needs ring_rseq_prepare(). */
void ring_writer_open(struct ring_writer *writer, const struct ring_set *set, uint32_t *bell,
		      uint64_t wait_ns, bool rseq);
/* Waits for appends under way. If one does not end in time, returns false: keep the mapping. */
bool ring_writer_close(struct ring_writer *writer);
/* In the child of a fork, which has no other writers. False as ring_writer_close(). */
bool ring_writer_abandon(struct ring_writer *writer);

/* Appends the record or counts it as lost, unless the gate is closed. */
void ring_append(struct ring_writer *writer, const uint16_t *gate,
		 const struct ring_message *message);
/* Appends to an atomic ring that has room at @head. False if the head is no longer there. */
bool ring_try_append(const struct ring *ring, uint64_t head, uint16_t schema,
		     const struct ring_message *message);
