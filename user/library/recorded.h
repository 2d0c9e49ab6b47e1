/* SPDX-License-Identifier: MIT */
/* The program's side of sessions that `ringtrace record` drains. Nobody asks for their result. */
#pragma once

#include "user/library/slot.h"
#include "user/protocol/ipc/call.h"

/* These five are called under the control lock. Start the supervisor after the first three. */

/* Asks the recorder at @address for a session. */
int rt_recorded_join(const char *address);
/* Joins the recorders that were started on an ancestor, or on all. True if there was one. */
bool rt_recorded_look_around(void);
/* In the child of a fork, once it has let go of the parent's rings. */
int rt_recorded_rejoin(struct rt_slot *slot);
/* Lets a recorder that needs it look at the process, if @slot takes stacks. */
void rt_recorded_show(const struct rt_slot *slot);
/* Whether @slot has a recorder that has died or is finishing. */
bool rt_recorded_is_over(const struct rt_slot *slot);

/* The recorder's commands. Each returns 0 or the protocol's error code. */
uint32_t rt_recorded_attach(struct rt_call *call);
uint32_t rt_recorded_detach(struct rt_call *call);
