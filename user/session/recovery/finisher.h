/* SPDX-License-Identifier: MIT */
/*
 * What a program and its finisher agree on. The finisher is one process for a program and its
 * forked children, which ends the trace of any of them that dies, execs or calls _exit().
 *
 * A flusher puts its rings into a memory file, with a struct rt_journal_in_memory behind them, and
 * sends that over a connection which only its own descriptor table has. So the connection ends when
 * the flusher does, and the finisher goes on from the last commit.
 */
#pragma once

#include <sys/param.h>
#include <unistd.h>

#include "user/protocol/options/config.h"
#include "user/session/outputs/private_file.h"
#include "user/session/recovery/journal.h"

#define RT_FINISHER_NAME "ringtrace-finisher"
/* In its environment: the version, a space, and the secret in hexadecimal. */
#define RT_FINISHER_VARIABLE "RINGTRACE_FINISHER"
/* Its listening socket. */
#define RT_FINISHER_FD 3
#define RT_MAX_GROUPS 64

enum rt_finisher_command {
	/* Each of these begins a connection. */
	RT_FINISHER_WATCH,  /* the memory file comes along, and the output's folder if it has one */
	RT_FINISHER_SETTLE, /* hangs up once the traces of the dead are finished */
	RT_FINISHER_LOOK_UP, /* a struct rt_remote follows, and is sent back with its addresses */
	/* These follow a watch. */
	RT_FINISHER_OUTPUT,    /* with the segment's descriptor, if any, and then the queue's */
	RT_FINISHER_TAKE_OVER, /* the flusher is leaving a program that runs on; with a pidfd */
};

struct rt_finisher_message {
	uint64_t secret;
	enum rt_finisher_command command;
	union {
		struct rt_watch {
			struct rt_output_config output; /* @path has its name, without the folder */
			pid_t pid, parent;		/* as the program sees them */
			/* Their counts of loss. A child that cannot write adds to its parent's. */
			uintptr_t lost, parent_lost;
			char program[64];
			struct rt_sudo_user sudo_user;
		} watch;
		struct rt_segment_start segment;
	};
};

/* With which the program could create a file. */
struct rt_credentials {
	uid_t uid;
	gid_t gid, groups[RT_MAX_GROUPS];
	int group_count;
	uint64_t capabilities;
};

enum rt_watch_state {
	RT_WATCHED,
	RT_TAKEN_OVER,
	RT_FINISHED
};

/* The finisher trusts nothing here. */
struct rt_journal_in_memory {
	uint32_t state;
	uint32_t to_finisher, to_program; /* bells, for a session that was taken over */
	uint32_t delivered; /* a reader has had the last commit's bytes, and no others */
	uint32_t sampled;   /* and its last samples die with it */
	struct rt_credentials credentials;
	struct rt_sink_position positions[2]; /* one for each of the commits */
	struct rt_journal journal;	      /* which follow it */
};

static inline size_t rt_memory_journal_size(const struct ring_shape *shape)
{
	return roundup(sizeof(struct rt_journal_in_memory) + 2 * rt_commit_size(shape),
		       (size_t)getpagesize());
}

static inline off_t rt_memory_journal_offset(const struct ring_shape *shape)
{
	return (off_t)roundup(ring_set_size(shape), (size_t)getpagesize());
}
