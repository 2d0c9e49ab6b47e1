/* SPDX-License-Identifier: MIT */
/*
 * Capabilities that come from the program's file are not those of whoever runs it, so they must
 * show that caller nothing of a process which it could not ptrace. bpf/access.h is the kernel's
 * side.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Not for root, nor with ambient capabilities, which are the caller's own. */
static inline bool rt_access_is_limited(void)
{
	return getauxval(AT_SECURE) && getuid();
}

/* The link is followed only for a possible tracer, and access() asks without our capabilities. */
static inline bool rt_access_allows(pid_t tid)
{
	char path[64];

	if (!rt_access_is_limited())
		return true;
	snprintf(path, sizeof(path), "/proc/%d/ns/pid", tid);
	return !access(path, F_OK);
}
