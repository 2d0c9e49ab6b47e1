/* SPDX-License-Identifier: MIT */
/*
 * The session engine, the same in a traced program and in the recorder: sources, a flusher on a
 * thread of its own, and outputs. Errors are logged, then returned as -errno.
 */
#pragma once

#include <limits.h>

#include "user/ipc/handover.h"
#include "user/options/config.h"

struct rt_flight;
struct rt_session;

struct rt_session_status {
	struct ringtrace_stats stats; /* of the first output, as is @path */
	int error; /* all outputs failed, and all since is counted as lost; at the end, any did */
	bool is_file;		     /* not a pipe, a device or standard output */
	bool inheritable;	     /* a forked child can open the like: a file, or a stream */
	char method[RT_METHOD_SIZE]; /* of sampling, as in the trace header; empty for none */
	char path[PATH_MAX];	     /* where the trace goes, or "-" */
};

/* Returns once the output is open and the sampler runs; in a forked child, at once. */
int rt_session_start(struct rt_session **session, const struct rt_session_config *config);
void rt_session_release(struct rt_session *session);

/* What another process needs to write into a recorder's session. */
struct rt_grant {
	int rings; /* a new ring set, sealed in size; the caller closes it */
	int bell;  /* a page that starts with the flusher's bell */
	const struct ringtrace_options *options;
};

/* Adds a ring set that is drained until @pid is gone. */
int rt_session_grant(struct rt_session *session, pid_t pid, enum rt_want want,
		     struct rt_grant *grant);

/* NULL unless it is a flight recorder. See user/flight/flight.h. */
struct rt_flight *rt_session_flight(struct rt_session *session);

/* As of the flusher's last pass. */
void rt_session_status(struct rt_session *session, struct rt_session_status *status);

/* Each asks the flusher for something, and returns at once; its partner says when that is done. */
void rt_session_flush(struct rt_session *session);
bool rt_session_flushed(struct rt_session *session);
void rt_session_finish(struct rt_session *session);
bool rt_session_finished(struct rt_session *session);
/* Shortens the time that a finishing session waits for its reader. */
void rt_session_hurry(struct rt_session *session);

/* Drains everything, finishes the trace and frees the session. Returns status->error. */
int rt_session_stop(struct rt_session *session, struct rt_session_status *status);
