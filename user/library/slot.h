/* SPDX-License-Identifier: MIT */
/* One of the program's sessions: its rings, and the flusher or the recorder that drains them. */
#pragma once

#include "user/session/session.h"

struct rt_slot {
	unsigned index;
	uintptr_t handle; /* 0 while the slot is free */
	bool running;	  /* false once it has ended, until it is stopped */
	bool retired;	  /* a writer may still be in its rings, so it is never used again */
	struct rt_session *session; /* NULL under a recorder */
	char *recorder;		    /* its address */
	char *output, *providers;   /* what @options points to */
	struct ringtrace_options options;
	uint64_t deadline; /* 0 for none */
	bool inheritable;  /* the child of a fork has somewhere to write */
	int result;
	struct ringtrace_stats stats;
};

/* Each leaves the slot to be freed, whatever it returns. */
int rt_slot_start(struct rt_slot *slot, const struct ringtrace_options *options,
		  void (*chore)(void));
int rt_slot_join_recorder(struct rt_slot *slot, const char *address);

/* Finishes the trace, and sets @result and @stats. */
void rt_slot_end(struct rt_slot *slot);
/* In the child of a fork: lets go of the parent's session, and if @follow, starts a like one. */
void rt_slot_forked(struct rt_slot *slot, bool follow, void (*chore)(void));
void rt_slot_free(struct rt_slot *slot);
