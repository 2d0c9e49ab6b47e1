/* SPDX-License-Identifier: MIT */
/*
 * An output that one thread of this process reads. While it is full the flusher waits, so events
 * are dropped, and counted, at the rings; a session that is ending puts all that is left in it.
 * There is no lock for a fork, or a handler that calls exit(), to find held.
 */
#pragma once

#include <sys/types.h>

#include "user/session/outputs/output.h"

#define RT_INBOX_SIZE (1 << 20)

struct rt_inbox_block {
	struct rt_inbox_block *next;
	size_t size;
	const uint8_t *data;
};

struct rt_inbox {
	struct rt_inbox_block start;	     /* an empty one, so that there is always a block */
	struct rt_inbox_block *first, *last; /* the flusher's, who frees those before @reading */
	struct rt_inbox_block *reading;	     /* the reader's, like @offset */
	size_t offset;
	size_t size;		  /* of the blocks after @reading */
	uint32_t filled, emptied; /* bells */
	int error;
	bool ended;
};

void rt_inbox_init(struct rt_inbox *inbox);
/* Once its session has stopped. */
void rt_inbox_free(struct rt_inbox *inbox);

/* The flusher's side, or NULL if memory ran out. */
struct rt_output *rt_inbox_open(void *inbox, const struct rt_feed *feed);
bool rt_inbox_is_full(const struct rt_inbox *inbox);

/* The reader's side: see struct ringtrace_listener. */
bool rt_inbox_wait(struct rt_inbox *inbox, uint64_t deadline);
ssize_t rt_inbox_read(struct rt_inbox *inbox, void *data, size_t size);
