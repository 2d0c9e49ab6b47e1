/* SPDX-License-Identifier: MIT */
/* A session's insides, shared by its control (session.c) and its thread (flusher.c). */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "user/session/profile_source.h"
#include "user/session/ring_source.h"
#include "user/session/session.h"
#include "user/sinks/sink.h"

struct rt_session {
	/* Fixed before the thread starts. */
	struct rt_session_config config;
	struct nt_header header;
	struct ring_shape shape;
	const char *why_no_rseq, *why_no_counter;
	uint32_t *bell;
	int bell_fd; /* a recorder's */
	pthread_t thread;

	sem_t started, released;
	bool stopping, finished;
	uint32_t flushes_asked, flushes_done;
	pthread_mutex_t lock; /* for these two */
	struct rt_ring_source *newcomers;
	struct rt_session_status status;

	/* The flusher's own. */
	struct ring_span span;
	struct rt_ring_source *sources;
	struct rt_profile_source profile;
	struct nt_writer *writer;
	struct rt_sink sink;

	char strings[]; /* the config's */
};

void *rt_flusher_main(void *session);

/* Frees a source, and unmaps its rings if the session made them. */
void rt_session_drop_source(struct rt_session *session, struct rt_ring_source *source);
