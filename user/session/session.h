/* SPDX-License-Identifier: MIT */
/*
 * The session engine, the same in a traced program and in the recorder: sources, a flusher on a
 * thread of its own, and outputs. Errors are logged, then returned as -errno.
 */
#pragma once

#include <limits.h>

#include "user/protocol/ipc/handover.h"
#include "user/protocol/options/config.h"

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

/* What a finisher goes on from; see user/session/recovery/finisher.h. */
struct rt_resume {
	const struct rt_commit *commit;
	char stream[64]; /* or empty */
	int fd;		 /* of the segment that it adds to, or -1 */
};

/* Whether a finisher is to watch such a session. */
bool rt_session_needs_finisher(const struct rt_session_config *config);
bool rt_session_is_watched(struct rt_session *session);
/* The program is about to fork. */
void rt_session_note_fork(struct rt_session *session);
/*
 * Ends the flusher, frees the session, and leaves its trace to the finisher. Returns their journal,
 * which is the caller's to unmap, or NULL if the session is not watched, and goes on.
 */
struct rt_journal_in_memory *rt_session_hand_over(struct rt_session *session);

/* What another process needs to write into a recorder's session. */
struct rt_grant {
	int rings; /* a new ring set, sealed in size; the caller closes it */
	int bell;  /* a page that starts with the flusher's bell */
	const struct ringtrace_options *options;
};

/* Adds a ring set that is drained until @pid is gone. */
int rt_session_grant(struct rt_session *session, pid_t pid, enum rt_want want,
		     struct rt_grant *grant);

/* Likewise for the set that @pid made itself, in @fd. */
int rt_session_adopt(struct rt_session *session, pid_t pid, int fd);
/* What those are to be like. */
struct rt_handover_terms rt_session_terms(const struct rt_session *session);
const char *rt_session_providers(const struct rt_session *session);
/*
 * After a pause, as by SIGSTOP, the flusher waits while *@busy is set or @poller is readable: rings
 * that came meanwhile hold earlier events than it could write later. -1 ends that.
 */
void rt_session_await_newcomers(struct rt_session *session, int poller, const bool *busy);

/* NULL unless it is a flight recorder. See user/session/outputs/flight/flight.h. */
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
