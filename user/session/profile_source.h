/* SPDX-License-Identifier: MIT */
/* Drains the profiler into a writer, as one sorted stream. */
#pragma once

#include "nettrace/writer.h"
#include "user/session/profiler.h"

struct rt_profile_source {
	struct rt_profiler_output output;
	const struct rt_profiler_ops *ops; /* NULL if the profiler could not be loaded */
	struct rt_profiler *profiler;	   /* NULL while nothing is sampled */
	char why[RT_WHY_SIZE];
	struct nt_writer *writer;
	int stream;
};

/* Set @ops, or @why, first. A failure is logged as a warning. */
void rt_profile_source_open(struct rt_profile_source *source, enum rt_scope scope, pid_t pid,
			    unsigned hz);
/* Returns the time that it reached. */
uint64_t rt_profile_source_drain(struct rt_profile_source *source, struct nt_writer *writer,
				 uint64_t until, bool last);
void rt_profile_source_close(struct rt_profile_source *source);
