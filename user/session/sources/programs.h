/* SPDX-License-Identifier: MIT */
/*
 * The source of programs' events: a program's own ring set, or the sets of all that a recorder
 * serves. A set joins before the first pass that could have its events, and goes after a last one.
 */
#pragma once

#include <pthread.h>

#include "user/session/sources/ring_source.h"

struct rt_programs {
	struct rt_row_source source;
	struct rt_ring_source *first;
	uint64_t last_pass;  /* when that began to drain */
	uint64_t next_check; /* for programs that have ended */

	pthread_mutex_t lock; /* for these */
	struct rt_ring_source *newcomers;
	int poller;	  /* see rt_session_await_newcomers() */
	const bool *busy; /* NULL unless there is a @poller */
};

extern const struct rt_row_source_ops rt_programs_ops;

/* Takes over @rings. For any thread. */
void rt_programs_add(struct rt_programs *programs, struct rt_ring_source *rings);
void rt_programs_free(struct rt_programs *programs);
