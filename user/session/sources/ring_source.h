/* SPDX-License-Identifier: MIT */
/*
 * Drains one process's ring set into a writer, a stream for each ring. It trusts nothing in the
 * mapping, and every record becomes a row or is counted as lost.
 */
#pragma once

#include <sys/types.h>

#include "ring/drain.h"
#include "user/base/vector.h"
#include "user/protocol/records/schema.h"
#include "user/session/sources/event_labels.h"
#include "user/session/sources/event_stacks.h"
#include "user/session/sources/tids.h"

struct rt_ring_source {
	struct rt_ring_source *next;
	struct ring_set set;
	pid_t pid;
	int file;	  /* of rings that are lent, if a descriptor could be spared; or -1 */
	bool foreign;	  /* its writers are in another process */
	bool no_bell;	  /* they cannot wake the flusher */
	bool ended;	  /* the next drain is its last */
	bool shows;	  /* the last drain found its program waiting in rt_handover_show() */
	uint64_t gone_by; /* when its writers were found to be gone, or 0 */
	uint32_t schema_offset;
	rt_vector(struct rt_layout) layouts; /* by schema id - 1 */
	struct rt_buffer scratch;
	struct rt_event_stacks stacks;
	struct rt_event_labels labels;
	struct rt_tids tids;
	struct rt_ring_stream {
		struct ring_reader reader;
		int id; /* the writer's, or -1 */
	} streams[];
};

/* NULL if memory ran out. The mapping stays the caller's. */
struct rt_ring_source *rt_ring_source_new(const struct ring_set *set, pid_t pid);
/*
 * Lays a ring set out in the empty file @fd, which is to be sent to process @pid and closed.
 * Without a @shape, @fd has the set that @pid made itself.
 */
int rt_ring_source_lend(struct rt_ring_source **source, const struct ring_shape *shape, int fd,
			pid_t pid);
/* Whether lent rings have no writer left: it closed them, exec'd, ended, or never got them. */
bool rt_ring_source_returned(const struct rt_ring_source *source);
void rt_ring_source_free(struct rt_ring_source *source);

/* For a second writer of one trace: above the metadata ids of any session. */
#define RT_RESUMED_SCHEMA_BASE (1 << 20)

/* How far a ring is read. A set has ring_count() of them. */
struct rt_ring_mark {
	uint64_t position, dropped;
};

/* From now on records stay in the rings until rt_ring_source_release(), which follows each pass. */
void rt_ring_source_hold(struct rt_ring_source *source);
void rt_ring_source_release(struct rt_ring_source *source);
void rt_ring_source_mark(const struct rt_ring_source *source, struct rt_ring_mark *marks);
/* Holds it, and goes on where another reader made @marks. False if no reader can have. */
bool rt_ring_source_resume(struct rt_ring_source *source, const struct rt_ring_mark *marks);
bool rt_ring_marks_are_sound(const struct ring_set *set, const struct rt_ring_mark *marks);
/* Whether the rings have records or losses after @marks. */
bool rt_rings_are_past(const struct ring_set *set, const struct rt_ring_mark *marks);

void rt_ring_source_drain(struct rt_ring_source *source, struct rt_pass *pass);
/* ring_records.c: its work on one ring, between ring_read_begin() and ring_read_end(). */
void rt_ring_records_write(struct rt_ring_source *source, struct rt_pass *pass,
			   struct rt_ring_stream *stream);
