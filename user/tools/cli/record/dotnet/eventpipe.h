/* SPDX-License-Identifier: MIT */
/* What a .NET runtime is asked for. */
#pragma once

#include "user/include/ringtrace.h"
#include "user/tools/cli/client/client.h"

/* Each appends a count of providers, and those. This one takes a list whose names have no '*'. */
void cli_eventpipe_put_providers(struct rt_buffer *out, const char *list);
/* For the events that go beside our samples. Returns whether @options name any. */
bool cli_eventpipe_put_events(struct rt_buffer *out, const struct ringtrace_options *options);

struct cli_eventpipe_config {
	const struct rt_buffer *providers;
	uint32_t buffer_mb;
	bool rundown;	/* at its end, the runtime lists its methods */
	bool no_stacks; /* needs .NET 8 */
};

/* Returns the connection on which the trace comes, or -errno. */
int cli_eventpipe_start(const struct cli_socket *socket, struct cli_eventpipe_config config,
			uint64_t *id, int timeout_ms);
/* The reply comes only once the trace has been read. Returns its connection, or -errno. */
int cli_eventpipe_stop(const struct cli_socket *socket, uint64_t id);
