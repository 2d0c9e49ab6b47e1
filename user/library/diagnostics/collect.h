/* SPDX-License-Identifier: MIT */
/* Turns a CollectTracing command of any version into a session's options. */
#pragma once

#include "user/include/ringtrace.h"
#include "user/protocol/ipc/message.h"

struct rt_collect {
	struct ringtrace_options options; /* with no output */
	struct rt_buffer providers;	  /* what @options points to; the caller frees it */
};

/* Returns 0 or the protocol's error code. */
uint32_t rt_collect_parse(struct rt_collect *collect, struct rt_ipc_message request);
