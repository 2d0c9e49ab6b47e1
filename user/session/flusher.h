/* SPDX-License-Identifier: MIT */
/*
 * A session's insides. Its thread, the flusher, makes passes: it drains the sources into the
 * writer, cuts segments (boundaries.h), commits (commits.h), and pumps the outputs. session.c
 * controls it.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "user/session/header.h"
#include "user/session/outputs/outputs.h"
#include "user/session/outputs/sink.h"
#include "user/session/session.h"
#include "user/session/sources/programs.h"
#include "user/session/watch.h"

struct rt_session {
	/* Fixed before the thread starts. */
	struct rt_session_config config;
	struct rt_output_config output; /* the config's, unless it came with some */
	char program[256];
	struct ring_shape shape;
	const char *why_no_rseq, *why_no_counter;
	uint32_t *bell;
	int bell_fd; /* a recorder's */
	pthread_t thread;

	sem_t detached, started, released;
	bool stopping, finished, has_children;
	bool leaving; /* asks for a hand-over, whose result follows a post of @left */
	sem_t left;
	struct rt_journal_in_memory *handed_over;
	uint32_t flushes_asked, flushes_done;
	struct rt_flight *flight; /* once the outputs are open, if it is that */
	pthread_mutex_t lock;	  /* for the status */
	struct rt_session_status status;

	/* The flusher's own. */
	struct rt_row_source *sources; /* these two, and the config's between them */
	struct rt_programs programs;
	struct rt_profile_source profile;
	struct rt_pass pass;
	uint64_t next_chore;
	uint64_t overdue_since; /* since when a boundary waits, or 0 */
	struct rt_header_keys header;
	struct rt_session_watch watch;
	struct rt_outputs outputs;
	struct rt_sink *sinks[RT_MAX_OUTPUTS]; /* those of them that the config names */
};

void *rt_flusher_main(void *session);
