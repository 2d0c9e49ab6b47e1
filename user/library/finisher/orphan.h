/* SPDX-License-Identifier: MIT */
/* A session whose flusher has gone, as the finisher knows it. */
#pragma once

#include <sys/queue.h>
#include <sys/socket.h>

#include "user/session/recovery/finisher.h"

struct rt_orphan_session {
	struct ucred peer;
	struct rt_credentials credentials; /* the most that may be used for it */
	struct rt_watch watch;
	struct ring_set rings;
	struct rt_journal_in_memory *journal;
	struct rt_segment_start segment; /* that @output belongs to */
	int folder, output, queue;	 /* each may be -1 */
	int process;			 /* a pidfd if the program runs on, or else -1 */
	uint64_t *parent_lost;		 /* or NULL */
};

/* Whether its trace lacks anything. */
bool rt_orphan_needs_work(const struct rt_orphan_session *orphan);
/* Writes the rest of its trace. It changes the working folder, so it needs a process of its own. */
void rt_orphan_finish(struct rt_orphan_session *orphan);
