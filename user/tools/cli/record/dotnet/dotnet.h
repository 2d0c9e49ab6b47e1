/* SPDX-License-Identifier: MIT */
/*
 * The source of what .NET's runtimes report: the names of their methods, and their events.
 *
 *   runtime ─ EventPipe sessions ─▶ its follower's threads ─▶ queue ─▶ the flusher ─▶ jits.h, rows
 *
 * The session's stacks are named as those of any JIT that reports its code.
 */
#pragma once

#include <pthread.h>

#include "user/session/sources/source.h"
#include "user/tools/cli/client/client.h"

struct cli_dotnet_process;

struct cli_dotnet {
	struct rt_row_source source;
	struct rt_buffer providers; /* as the runtime takes them */
	bool asked;		    /* for events, by the user */
	uint32_t buffer_mb;
	pid_t target; /* that of -p, or 0 */
	int stopping; /* an eventfd, readable once the recording ends */
	bool warned;
	pthread_mutex_t lock;
	rt_vector(pid_t) noticed; /* under the lock */

	/* The flusher's alone. */
	const struct rt_pass *pass;
	struct cli_dotnet_process *processes;
};

/* Makes a zeroed @dotnet a source for a session. Returns 0 or -errno. */
int cli_dotnet_init(struct cli_dotnet *dotnet, const struct ringtrace_options *options);
/* After the session. Takes a zeroed one too. */
void cli_dotnet_free(struct cli_dotnet *dotnet);
/* Has @pid followed without waiting for its first managed sample. Any thread may call. */
void cli_dotnet_notice(struct cli_dotnet *dotnet, pid_t pid);
/* Whether the program at @path is .NET's host, or an application's copy of it. */
bool cli_dotnet_is_host(const char *path);
