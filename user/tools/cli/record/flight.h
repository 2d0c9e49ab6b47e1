/* SPDX-License-Identifier: MIT */
/* How `ringtrace snapshot` reaches a recorder, and the recorder's side of that. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "user/session/session.h"

/* A recorder with --flight listens under its own process's name, and under its target's. */
struct cli_flight {
	int poller; /* readable when there is somebody to serve; -1 without --flight */
	int listeners[2];
};

/* An abstract name. Returns its length. */
socklen_t cli_flight_address(struct sockaddr_un *address, pid_t pid);

/* @target may be 0. A failure is a warning. */
void cli_flight_open(struct cli_flight *flight, pid_t target);
void cli_flight_serve(const struct cli_flight *flight, struct rt_session *session);
void cli_flight_close(struct cli_flight *flight);
