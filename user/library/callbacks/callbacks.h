/* SPDX-License-Identifier: MIT */
/*
 * Providers' callbacks. Sessions queue requests, and the thread ringtrace-call delivers them. It
 * runs while any session names a provider that has a callback, so an ending session needs neither
 * a new thread nor memory. Only the last three functions wait.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These two need the events' lock. */
void rt_callbacks_open(unsigned slot, const char *providers, uint64_t session);
/* Asks for the closing calls, once. True when they have been made, or their time is up. */
bool rt_callbacks_close(unsigned slot);
/* Asks the providers that match @name, or all for "", for their state. Counts the requests. */
int rt_callbacks_capture(const char *name);

/* This thread lacks the program's descriptors, so ringtrace-call must not be started from it. */
void rt_callbacks_not_from_here(void);
/* Starts the thread, if that was left to one with the program's descriptors. */
void rt_callbacks_run(void);
/* In the child of a fork. The program knows already of the sessions that are then opened again. */
void rt_callbacks_forked(void);

/* False if some request is not yet delivered after a second. */
bool rt_callbacks_wait(void);
/* Makes every session's closing calls, which are the last of all. */
void rt_callbacks_exit(void);
/* Waits for the thread to go, unless it is needed or held up. */
void rt_callbacks_join(void);
