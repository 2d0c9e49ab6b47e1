/* SPDX-License-Identifier: MIT */
/*
 * Whether only our threads are left, as after main() called pthread_exit() and the others
 * returned. They would keep the process alive for ever.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Opens files only once main() has left. */
bool rt_left_alone(void);
/* Whether the caller is the program's only thread, as far as /proc says. */
bool rt_alone_but_for_ours(void);

/* False while a watched thread lives, so nobody needs to look. The last one rings @bell. */
bool rt_alone_is_possible(void);
/* Whether it is possible, and there is no /proc of ours to say. */
bool rt_alone_cannot_be_seen(void);
/* These three watch the calling thread. */
void rt_alone_open(uint32_t *bell);
void rt_alone_watch_thread(void);
void rt_alone_forked(void);
/* Before this code is unloaded. */
void rt_alone_close(void);
