/* SPDX-License-Identifier: MIT */
/*
 * How a program that `record` started gets rings from the recorder. It asks at the socket
 * that RINGTRACE_RECORDER names, and is sent a ring set and the list of providers. It keeps no
 * descriptor, and what it has written outlives it.
 */
#pragma once

#include "user/session/session.h"

#define RT_RECORDER_VARIABLE "RINGTRACE_RECORDER"
#define RT_ADDRESS_SIZE 64

/* Returns a close-on-exec socket to poll, and the variable's value; or -errno, logged. */
int rt_handover_listen(char address[RT_ADDRESS_SIZE]);

/* Serves one program that waits on @listener. Never blocks; a failure is logged. */
void rt_handover_serve(int listener, struct rt_session *session);

/* The program's side. */
struct rt_handover {
	struct ring_set rings;
	uint32_t *bell;
	uint32_t wait_ms, sample_hz;
	char *providers; /* to be freed; NULL for timers, for which nothing is allocated */
};

int rt_handover_request(struct rt_handover *handover, const char *address, enum rt_want want);
void rt_handover_unmap_bell(uint32_t *bell);
