/* SPDX-License-Identifier: MIT */
/*
 * The session engine, the same in a traced program and in the recorder: sources, a flusher on a
 * thread of its own, and a sink. Errors are logged, then returned as -errno.
 */
#pragma once

#include <limits.h>

#include "ring/set.h"
#include "user/include/ringtrace.h"
#include "user/session/profiler.h"

struct rt_session;

struct rt_session_config {
	/* All but duration_ms, which is the caller's to keep. Strings are copied. */
	struct ringtrace_options options;
	enum rt_scope scope; /* RT_SCOPE_SELF makes the session a guest, with its own descriptors */
	pid_t pid;
	const char *program; /* for the header */
	bool forked;	     /* write NAME.PID.nettrace, and only once there is an event */
};

struct rt_session_status {
	struct ringtrace_stats stats;
	int error;	     /* the output failed, and all since then is counted as lost */
	bool sampling;	     /* a sampler that cannot start is a warning, not an error */
	char path[PATH_MAX]; /* where the trace goes, or "-" */
};

/* Returns once the output is open and the sampler runs. */
int rt_session_start(struct rt_session **session, const struct rt_session_config *config);

/* As of the flusher's last pass. */
void rt_session_status(struct rt_session *session, struct rt_session_status *status);

/* Drains everything, finishes the trace and frees the session. Returns status->error. */
int rt_session_stop(struct rt_session *session, struct rt_session_status *status);
