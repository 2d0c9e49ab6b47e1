/* SPDX-License-Identifier: MIT */
/*
 * The source of samples and of names: the profiler, as one sorted stream. It is drained last, since
 * the other sources submit their stacks to it.
 */
#pragma once

#include "user/protocol/options/config.h"
#include "user/session/sources/jits.h"
#include "user/session/sources/source.h"

/* Set @session, and @ops or @why, before it is opened. */
struct rt_profile_source {
	struct rt_row_source source;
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
	struct nt_key keys[3];
	char sampler[RT_METHOD_SIZE], hz[16]; /* their values */
	/* The source that names .NET's code, if there is one; see rt_profiler_output.managed. */
	struct rt_row_source *dotnet;
	bool (*has_managed_names)(struct rt_row_source *dotnet, pid_t pid);
	uint64_t reached;   /* by its latest drain */
	uint64_t submitted; /* the time of the latest event's stack that is to be named */
};

extern const struct rt_row_source_ops rt_profile_source_ops;

/* As the profiler's submit(). If nothing is sampled, it opens the profiler for names alone. */
void rt_profile_source_submit(struct rt_profile_source *source, const struct rt_sample *sample,
			      size_t size);
