/* SPDX-License-Identifier: MIT */
/* Looks after the store: counts it, ends the live segments that a crash left, deletes the oldest.
 */
#pragma once

#include "user/tools/collector/state.h"

/* Waits a little for the first count. The thread ends when the collector stops. */
int rt_retention_start(struct rt_collector *collector, pthread_t *thread);
