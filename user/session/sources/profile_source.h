/* SPDX-License-Identifier: MIT */
/* Drains the profiler into a writer, as one sorted stream. */
#pragma once

#include "nettrace/write/writer.h"
#include "user/protocol/options/config.h"
#include "user/session/sources/jits.h"

struct rt_profile_source {
	struct rt_profiler_output output;
	const struct rt_session_config *session;
	const struct rt_profiler_ops *ops; /* NULL if the profiler could not be loaded */
	struct rt_profiler *profiler;	   /* NULL while nothing is sampled or named */
	char method[RT_METHOD_SIZE];	   /* empty while nothing is sampled */
	bool cannot_name;
	bool forgot; /* and has not introduced the processes since */
	char why[RT_WHY_SIZE];
	struct nt_writer *writer;
	int stream;
	struct rt_jits jits;
	uint64_t heap_until; /* a while after a heap's latest event */
	uint64_t submitted;  /* the time of the latest event's stack that is to be named */
};

/*
 * Starts the sampling that the session asks for. Set @session, and @ops or @why, first. A failure
 * is a warning, unless it leaves nothing to record.
 */
int rt_profile_source_open(struct rt_profile_source *source);
/* As the profiler's submit(). If nothing is sampled, it opens the profiler for names alone. */
void rt_profile_source_submit(struct rt_profile_source *source, const struct rt_sample *sample,
			      size_t size);
/* Returns the time that it reached. */
uint64_t rt_profile_source_drain(struct rt_profile_source *source, struct nt_writer *writer,
				 uint64_t until, bool last);
/* At a boundary, and before the first drain that follows an event after it. */
void rt_profile_source_forget(struct rt_profile_source *source);
void rt_profile_source_introduce(struct rt_profile_source *source);
void rt_profile_source_close(struct rt_profile_source *source);
