/* SPDX-License-Identifier: MIT */
/*
 * Reports counters to the sessions that ask for them, each at its own interval. The thread
 * ringtrace-count does so, and runs only while one does.
 */
#pragma once

#include <stdbool.h>

/* These two need the events' lock. Open after rt_events_attach(). */
void rt_counters_open(unsigned slot, const char *providers);
/* Asks for a last report, once. True when it is written, or its time is up. */
bool rt_counters_close(unsigned slot);
/* Waits a second at most for every session's last report. Allocates and frees nothing. */
void rt_counters_exit(void);
