/* SPDX-License-Identifier: MIT */
/*
 * Finds out whether only our threads are left, as after main() called pthread_exit() and the others
 * returned. Ours must then end too, or they would keep the process alive for ever.
 */
#pragma once

#include <stdbool.h>

/* Opens files only once main() has left. */
bool rt_last_thread_has_ended(void);
/* Whether the caller is the program's only thread, as far as /proc says. */
bool rt_last_thread_is_caller(void);

/* False while a watched thread lives, so nobody need look. The last wakes the supervisor. */
bool rt_last_thread_may_have_ended(void);
/* Whether the program's threads may have ended, and there is no /proc to tell. */
bool rt_last_thread_cannot_be_seen(void);
/* These three watch the calling thread. */
void rt_last_thread_open(void);
void rt_last_thread_watch(void);
void rt_last_thread_forked(void);
/* Before this code is unloaded. */
void rt_last_thread_close(void);
