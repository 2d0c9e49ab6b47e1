// SPDX-License-Identifier: MIT
/* The functions of ringtrace.h that control sessions. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/log.h"
#include "user/base/privileges.h"
#include "user/base/system.h"
#include "user/library/callbacks/callbacks.h"
#include "user/library/events/registry.h"
#include "user/library/flush.h"
#include "user/library/last_thread.h"
#include "user/library/lifetime.h"
#include "user/library/live.h"
#include "user/library/messages.h"
#include "user/library/program.h"
#include "user/library/recorded.h"
#include "user/library/supervisor.h"
#include "user/protocol/ipc/handover.h"
#include "user/protocol/options/options.h"
#include "user/session/recovery/launch.h"

#define FLIGHT_OUTPUT "flight-{pid}.nettrace"

static bool initialised;

static __attribute__((constructor(101))) void set_up(void)
{
	rt_events_watch_forks = rt_lifetime_watch;
	rt_privileges_enable();
	rt_messages_open(&rt_control_bell);
	rt_last_thread_open(&rt_control_bell);
}

static int leave(const struct rt_caller *caller, int result)
{
	rt_control_leave(caller);
	rt_messages_deliver();
	errno = caller->saved_errno;
	return result;
}

/* A new session's opening state comes before what the caller emits next. */
static int leave_started(const struct rt_caller *caller, int err)
{
	if (!leave(caller, err))
		rt_callbacks_wait();
	return err;
}

/* Does first what takes locks whose holders may call us. Returns @err. */
static int prepare_and_enter(struct rt_caller *caller, const struct ringtrace_options *options,
			     int err, int saved_errno)
{
	rt_lifetime_watch();
	rt_disabled_remember();
	if (!err && options->output) {
		rt_finisher_prepare();
		rt_slot_prepare(options);
	}
	errno = saved_errno;
	rt_control_enter(caller);
	return err;
}

static bool has_ended(uintptr_t handle)
{
	struct rt_slot *slot = rt_slot_find(handle);

	return !slot || rt_slot_reap(slot);
}

static int stop(struct rt_caller *caller, uintptr_t handle, struct ringtrace_stats *stats)
{
	struct rt_slot *slot = rt_slot_find(handle);
	int result;

	if (slot) {
		rt_slot_close(slot);
		rt_control_wait(caller, has_ended, handle, RT_FOR_EVER);
	}
	if (!slot || slot->handle != handle)
		return -ESRCH;
	result = slot->result;
	if (stats && stats->size > sizeof(stats->size))
		memcpy(&stats->events, &slot->stats.events,
		       MIN(stats->size, sizeof(*stats)) - sizeof(stats->size));
	rt_slot_free(slot);
	return result;
}

static int start(struct rt_caller *caller, const struct ringtrace_options *options,
		 uintptr_t *handle)
{
	struct rt_slot *slot = rt_slot_claim(false);
	int err;

	if (!slot)
		return -EBUSY;
	err = rt_slot_start(slot, options) ?: rt_supervisor_start();
	if (err)
		stop(caller, slot->handle, NULL);
	else
		*handle = slot->handle;
	return err;
}

static int init(struct rt_caller *caller, const struct ringtrace_options *options)
{
	const char *recorder = secure_getenv(RT_RECORDER_VARIABLE);
	uintptr_t handle;
	int err = recorder && *recorder ? rt_recorded_join(recorder) : 0;
	bool replaced = recorder && *recorder && !err; /* the program's own settings */
	bool found = rt_live_is_allowed() && rt_recorded_look_around();

	if (replaced || found)
		rt_supervisor_start();
	/* A recorder that we cannot reach may yet reach us. */
	if (replaced || (err && !options->output))
		return rt_live_is_allowed() ? 0 : err;
	if (getenv("RINGTRACE_OUTPUT") && !secure_getenv("RINGTRACE_OUTPUT"))
		rt_log(RINGTRACE_WARNING,
		       "a program that is set-id or has file capabilities ignores RINGTRACE_* variables; set the options in code, or give it ambient capabilities");
	if (!options->output && rt_options_sample(options))
		rt_log(RINGTRACE_WARNING,
		       "nothing is sampled without an output; set RINGTRACE_OUTPUT");
	return options->output ? start(caller, options, &handle) : 0;
}

/* A flight recorder is of use without an output, as a client can bring its own. */
static void complete(struct ringtrace_options *options)
{
	if (!options->output && rt_options_flight(options))
		options->output = FLIGHT_OUTPUT;
}

int ringtrace_init(const struct ringtrace_options *given)
{
	struct ringtrace_options options;
	struct rt_caller caller;
	int saved_errno = errno;
	int err = rt_options_import(&options, given)
			  ?: rt_options_from_environment(&options, rt_options);

	if (!err)
		complete(&options);
	rt_live_prepare();
	err = prepare_and_enter(&caller, &options, err, saved_errno);
	if (!initialised) {
		err = err ?: init(&caller, &options);
		initialised = !err;
		rt_last_thread_watch();
		if (rt_live_open() && rt_supervisor_start())
			rt_live_close();
		rt_live_await_resume(&caller);
	}
	return leave_started(&caller, err);
}

int ringtrace_session_start(const struct ringtrace_options *given,
			    struct ringtrace_session **session)
{
	struct ringtrace_options options;
	struct rt_caller caller;
	uintptr_t handle = 0;
	int saved_errno = errno;
	int err = rt_options_import(&options, given);

	if (!err)
		complete(&options);
	if (!err && !options.output)
		err = rt_fail(-EINVAL, "a session needs somewhere to write; set options.output");
	err = prepare_and_enter(&caller, &options, err, saved_errno)
		      ?: start(&caller, &options, &handle);
	if (session)
		*session = (struct ringtrace_session *)handle;
	return leave_started(&caller, err);
}

int ringtrace_session_stop(struct ringtrace_session *session, struct ringtrace_stats *stats)
{
	struct rt_caller caller;

	if (rt_lifetime_is_foreign())
		return -ESRCH;
	rt_control_enter(&caller);
	return leave(&caller, stop(&caller, (uintptr_t)session, stats));
}

int ringtrace_flush(void)
{
	struct rt_caller caller;

	if (rt_lifetime_is_foreign())
		return 0;
	rt_control_enter(&caller);
	return leave(&caller, rt_flush(&caller));
}

int ringtrace_shutdown(void)
{
	uintptr_t handles[RINGTRACE_MAX_SESSIONS];
	struct rt_caller caller;
	int first = 0;

	if (rt_lifetime_is_foreign())
		return 0;
	rt_control_enter(&caller);
	initialised = false;
	rt_live_close();
	/* All at once, so that slow outputs are waited for side by side. */
	for_each_slot(slot) {
		handles[slot - rt_slots] = slot->handle;
		rt_slot_close(slot);
	}
	for (size_t i = 0; i < RINGTRACE_MAX_SESSIONS; i++) {
		int err = stop(&caller, handles[i], NULL);

		first = first ?: err == -ESRCH ? 0 : err;
	}
	rt_live_await_close(&caller);
	rt_supervisor_join(&caller);
	leave(&caller, first);
	rt_program_join();
	return first;
}

const char *ringtrace_version(void)
{
	return RINGTRACE_VERSION;
}
