/* SPDX-License-Identifier: MIT */
/* What the server tells clients about this process. */
#pragma once

#include "user/protocol/ipc/message.h"

/* Draws the cookie by which clients tell processes with one pid apart. */
void rt_identity_renew(void);
/* Greets a client that we have connected to. */
void rt_identity_advertise(int fd);
/* Puts the payload that a version of ProcessInfo asks for. */
void rt_identity_describe(struct rt_buffer *reply, enum rt_ipc_command command);
