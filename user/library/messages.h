/* SPDX-License-Identifier: MIT */
/*
 * Log lines on their way to the program's callback. They wait in a queue, because the callback
 * must run with the program's descriptors, which a flusher lacks, and outside our locks.
 */
#pragma once

#include <stdbool.h>

/* The handler of rt_log(). Wakes the supervisor. */
void rt_messages_add(int level, const char *text);
/* Hands the waiting lines to the callback. */
void rt_messages_deliver(void);
bool rt_messages_waiting(void);
/* Whether none waits, and the callback has returned from the last. */
bool rt_messages_all_delivered(void);
bool rt_messages_have_callback(void);

/* Held across a fork. The child drops the parent's lines. */
extern struct rt_lock rt_messages;
void rt_messages_drop(void);
