// SPDX-License-Identifier: MIT
/* A session that the program reads itself, through libringtrace-reader. */
#include "user/protocol/ipc/listener.h"

#include <stdlib.h>

#include "user/base/caller.h"
#include "user/base/log.h"
#include "user/library/library.h"
#include "user/library/lifetime.h"
#include "user/protocol/options/options.h"
#include "user/session/outputs/inbox.h"

struct listener {
	struct ringtrace_listener interface;
	struct ringtrace_session *session;
	unsigned forks;
	struct rt_inbox inbox;
};

/* Not by getpid(), which is a system call, as the reader asks at each event. */
static bool is_inherited(struct ringtrace_listener *interface)
{
	return ((struct listener *)interface)->forks != rt_lifetime_forks;
}

static bool wait_for_block(struct ringtrace_listener *interface, uint64_t deadline)
{
	return rt_inbox_wait(&((struct listener *)interface)->inbox, deadline);
}

static ssize_t read_bytes(struct ringtrace_listener *interface, void *data, size_t size)
{
	return rt_inbox_read(&((struct listener *)interface)->inbox, data, size);
}

static void close_listener(struct ringtrace_listener *interface)
{
	struct listener *listener = (struct listener *)interface;

	if (listener->session)
		ringtrace_session_stop(listener->session, NULL);
	rt_inbox_free(&listener->inbox);
	free(listener);
}

static int check(const struct ringtrace_options *options)
{
	if (options->output || options->rotate_ms || options->rotate_bytes || options->keep_count ||
	    options->keep_bytes || options->flight_ms || options->flight_bytes ||
	    options->ring_dir || options->trigger)
		return rt_fail(
			-EINVAL,
			"a listener writes no files; leave output, ring_dir and the options for rotation and the flight recorder unset");
	return 0;
}

static int start(struct ringtrace_options *options, struct listener **started)
{
	struct listener *listener = calloc(1, sizeof(*listener));
	int err;

	if (!listener)
		return rt_fail(-ENOMEM, "cannot start a listener: out of memory");
	listener->interface =
		(struct ringtrace_listener){ sizeof(listener->interface), is_inherited,
					     wait_for_block, read_bytes, close_listener };
	listener->forks = rt_lifetime_forks;
	rt_inbox_init(&listener->inbox);
	options->output = "listener";
	err = rt_library_start(options, (struct rt_own_output){ rt_inbox_open, &listener->inbox },
			       &listener->session);
	if (err)
		close_listener(&listener->interface);
	else
		*started = listener;
	return err;
}

int ringtrace_listener_start(const struct ringtrace_options *given,
			     struct ringtrace_listener **listener,
			     struct ringtrace_session **session)
{
	struct listener *started = NULL;
	struct ringtrace_options options;
	RT_KEEP_ERRNO;
	int err = !listener ? -EINVAL : rt_options_import(&options, given) ?: check(&options) ?: start(&options, &started);

	if (listener)
		*listener = (struct ringtrace_listener *)started;
	if (session)
		*session = started ? started->session : NULL;
	return rt_library_started(err);
}
