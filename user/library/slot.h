/* SPDX-License-Identifier: MIT */
/*
 * One of the program's sessions: its rings, and the flusher or the recorder that drains them. A
 * slot is claimed, started, closed, reaped and freed, in that order and under the control lock. Its
 * rings are unmapped only when no writer can be in them.
 */
#pragma once

#include "user/session/session.h"

struct rt_caller;

struct rt_slot {
	unsigned index;
	uintptr_t handle; /* 0 while the slot is free */
	bool client;   /* started over a socket; nobody asks for its result, so reaping frees it */
	bool starting; /* the server has let go of the lock in the midst of that */
	bool running;  /* its events are on */
	bool closing;  /* but only until the program has written its last state */
	bool mapped;   /* it has rings */
	bool retired;  /* a writer may still be in its rings, so it is never used again */
	bool inheritable; /* the child of a fork has somewhere to write */
	bool warned_of_children;
	struct rt_session *session;	      /* NULL under a recorder, and once it is reaped */
	struct rt_journal_in_memory *journal; /* instead, once the finisher has taken it over */
	char *recorder;			      /* its address */
	struct ringtrace_options options;     /* it owns the strings */
	struct rt_own_output own;	      /* a listener's */
	uint64_t deadline;		      /* 0 for none */
	struct ring_set parent; /* in a forked child: where to count what it cannot write */
	int result;
	struct ringtrace_stats stats;
};

/* Loads what such a session needs. Takes locks whose holders may call us, so hold none. */
void rt_slot_prepare(const struct ringtrace_options *options);

/* Whatever these return, the slot is then to be closed, reaped and freed. */
int rt_slot_start(struct rt_slot *slot, const struct ringtrace_options *options);
/*
 * Likewise, to a socket. options->buffer_mb is the ceiling on the rings and the queue together.
 * Lets go of the control lock meanwhile.
 */
int rt_slot_start_stream(struct rt_slot *slot, const struct ringtrace_options *options,
			 int connection, struct rt_caller *caller);

/* Turns the events on. */
void rt_slot_open_rings(struct rt_slot *slot, const struct ring_set *rings, uint32_t *bell,
			uint32_t wait_ms);
/* Turns the events off, and has the flusher finish. rt_slot_reap() does what cannot be done yet. */
void rt_slot_close(struct rt_slot *slot);
/* These two ask whoever drains the rings for the trace's end, and say whether that has come. */
void rt_slot_finish(struct rt_slot *slot);
bool rt_slot_finished(const struct rt_slot *slot);
/* Once a closed slot's flusher has finished, sets @result and @stats and returns true. */
bool rt_slot_reap(struct rt_slot *slot);
/* Ends the flusher, and has the finisher drain the rings. False if the flusher goes on. */
bool rt_slot_hand_over(struct rt_slot *slot);
void rt_slot_free(struct rt_slot *slot);

/* In the child of a fork: lets go of the parent's session, and if @follow, starts a like one. */
void rt_slot_forked(struct rt_slot *slot, bool follow);
