/* SPDX-License-Identifier: MIT */
/*
 * The thread that recounts the store, ends the live segments that a crash left, and deletes the
 * oldest past --keep-for and --keep-size. Its memory is bounded, however many files there are.
 */
#pragma once

#include "user/tools/collector/state.h"

/* Waits a little for the first count. The thread ends when the collector stops. */
int rt_retention_start(struct rt_collector *collector, pthread_t *thread);
