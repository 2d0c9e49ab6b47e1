/* SPDX-License-Identifier: MIT */
/*
 * A thread that runs while the server or any flusher does, and with no session never wakes. It ends
 * the sessions whose time is up. As it has the program's descriptors, it is also the one to call
 * the program's callbacks, and the last to go if the program's own threads all end. Call these
 * under the control lock.
 */
#pragma once

#include "user/library/control.h"

int rt_supervisor_start(void);
/* Waits for it to go, unless a session needs it or it is held up in the program's callback. */
void rt_supervisor_join(struct rt_caller *caller);
