/* SPDX-License-Identifier: MIT */
/*
 * Capabilities belong to a thread, so a program that gives them up leaves ours with theirs. Our
 * threads therefore have none in effect while they wait, and take those of the program's main
 * thread before they act. Only our own threads call these, and they leave errno alone.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "user/base/system.h"

/* Says that we are in someone's process. Until then the calls below do nothing. */
void rt_privileges_enable(void);

/* Has @bell rung whenever the program changes this thread's ids. It must outlive the thread. */
void rt_privileges_watch(uint32_t *bell);

/* Before a wait. */
void rt_privileges_suspend(void);
/* After it, or now and then in a thread that never waits. */
void rt_privileges_follow(void);

static inline void rt_sleep_unprivileged(uint32_t *bell, uint64_t ns)
{
	rt_privileges_suspend();
	rt_bell_sleep(bell, ns);
	rt_privileges_follow();
}

struct rt_capabilities {
	uint64_t effective, permitted, inheritable;
};

/* Of thread @tid, or of this one for 0. None, if the kernel does not say. */
struct rt_capabilities rt_capabilities_of(pid_t tid);
/* Of this thread alone. 0 or -errno. */
int rt_capabilities_set(struct rt_capabilities wanted);
