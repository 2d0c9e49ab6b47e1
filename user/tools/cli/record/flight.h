/* SPDX-License-Identifier: MIT */
/* How `ringtrace snapshot` reaches a recorder, and the recorder's side of that. */
#pragma once

#include "user/base/unix_socket.h"
#include "user/session/session.h"

/* An abstract name. */
struct sockaddr_un cli_flight_address(pid_t pid);

/* Listens under the name of @pid: the recorder's own, or its target's. -1 after a warning. */
int cli_flight_listen(pid_t pid);
/* Answers one request. */
void cli_flight_serve(int listener, struct rt_session *session);
