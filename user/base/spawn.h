/* SPDX-License-Identifier: MIT */
/*
 * Starts a helper program in a session of its own, without copying our memory or running anybody's
 * fork handlers. It can gain no privilege. Call it with every signal blocked.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct rt_helper {
	const char *file;
	char *const *arguments, *const *environment;
	const char *folder; /* its working directory, or "" for ours */
	int fd, fd_there;   /* a descriptor that it gets, and under which number */
	/* It is no child of ours, so a program that we are in never hears of it, unless it is init.
	 */
	bool orphan;
};

/* Returns its pid, or 0 for an orphan, or -errno. One that cannot be run ends at once. */
pid_t rt_spawn(const struct rt_helper *helper);

/* How many seccomp filters the thread with this @status file in /proc has; or -1. */
long rt_seccomp_filters(const char *status);
/* How many were in force when an orphan was last started, and so do not kill us for that. */
long rt_spawn_tried_filters(void);
/* Whether they kill for the system call @number. A child finds out, of which nobody hears. */
bool rt_call_is_fatal(long number);
