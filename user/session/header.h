/* SPDX-License-Identifier: MIT */
/* The keys that every header of a session has. */
#pragma once

#include "nettrace/rows.h"

#define RT_MAX_KEYS 24

struct rt_session;

struct rt_header_keys {
	struct nt_key keys[RT_MAX_KEYS];
	char values[RT_MAX_KEYS][256];
	size_t count;
	char stream[64]; /* TIME-PID-RANDOM */
};

/* Fills the session's keys, once its sources are open, and gives them to its outputs. */
void rt_header_describe(struct rt_session *session);
