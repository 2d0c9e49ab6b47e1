/* SPDX-License-Identifier: MIT */
/* Asks for snapshots: the program's own, and its clients'. */
#pragma once

#include "user/protocol/ipc/call.h"

/* After a slot's writer is opened, and with false before it is closed or abandoned. */
void rt_snapshot_allow(unsigned slot, bool allowed);
/* Serves RT_IPC_SNAPSHOT. */
uint32_t rt_snapshot_command(struct rt_call *call);
