// SPDX-License-Identifier: MIT
/* The functions of ringtrace.h that control sessions. */
#include "user/library/library.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/log.h"
#include "user/base/privileges.h"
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
	rt_log_handler = rt_messages_add;
	rt_last_thread_open();
}

static int leave(const struct rt_caller *caller, int result)
{
	rt_caller_leave(caller);
	rt_messages_deliver();
	return result;
}

int rt_library_started(int err)
{
	rt_messages_deliver();
	if (!err)
		rt_callbacks_wait();
	return err;
}

/* What takes locks whose holders may call us, so it comes before the control lock. */
static void prepare(const struct ringtrace_options *options, bool own_output)
{
	rt_lifetime_watch();
	rt_disabled_remember();
	if (!options || !options->output)
		return;
	if (!own_output)
		rt_finisher_prepare();
	rt_slot_prepare(options);
}

static int stop(struct rt_caller *caller, uintptr_t handle, struct ringtrace_stats *stats)
{
	struct rt_slot *slot = rt_slot_find(handle);
	int result;

	if (slot) {
		rt_slot_close(slot);
		rt_wait_until(caller, slot->handle != handle || rt_slot_reap(slot), RT_FOR_EVER);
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
		 struct rt_own_output own, struct ringtrace_session **session)
{
	struct rt_slot *slot = rt_slot_claim(false);
	int err;

	if (!slot)
		return -EBUSY;
	slot->own = own;
	slot->warned_of_children = own.open; /* the warning's remedy, a file, is none for it */
	err = rt_slot_start(slot, options) ?: rt_supervisor_start();
	if (err)
		stop(caller, slot->handle, NULL);
	else if (session)
		*session = (struct ringtrace_session *)slot->handle;
	return err;
}

int rt_library_start(const struct ringtrace_options *options, struct rt_own_output own,
		     struct ringtrace_session **session)
{
	prepare(options, own.open);
	RT_GUARD(caller, &rt_control);
	return start(&caller, options, own, session);
}

static int init(struct rt_caller *caller, const struct ringtrace_options *options)
{
	const char *recorder = secure_getenv(RT_RECORDER_VARIABLE);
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
	return options->output ? start(caller, options, (struct rt_own_output){ 0 }, NULL) : 0;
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
	RT_KEEP_ERRNO;
	int err = rt_options_import(&options, given)
			  ?: rt_options_from_environment(&options, rt_options);

	if (!err)
		complete(&options);
	rt_live_prepare();
	prepare(err ? NULL : &options, false);
	rt_caller_enter(&caller, &rt_control);
	if (!initialised) {
		err = err ?: init(&caller, &options);
		initialised = !err;
		rt_last_thread_watch();
		if (rt_live_open() && rt_supervisor_start())
			rt_live_close();
		rt_live_await_resume(&caller);
	}
	rt_caller_leave(&caller);
	return rt_library_started(err);
}

int ringtrace_session_start(const struct ringtrace_options *given,
			    struct ringtrace_session **session)
{
	struct ringtrace_options options;
	RT_KEEP_ERRNO;
	int err = rt_options_import(&options, given);

	if (!err)
		complete(&options);
	if (!err && !options.output)
		err = rt_fail(-EINVAL, "a session needs somewhere to write; set options.output");
	if (session)
		*session = NULL;
	return rt_library_started(
		err ?: rt_library_start(&options, (struct rt_own_output){ 0 }, session));
}

int ringtrace_session_stop(struct ringtrace_session *session, struct ringtrace_stats *stats)
{
	struct rt_caller caller;

	if (rt_lifetime_is_foreign())
		return -ESRCH;
	rt_caller_enter(&caller, &rt_control);
	return leave(&caller, stop(&caller, (uintptr_t)session, stats));
}

int ringtrace_flush(void)
{
	struct rt_caller caller;

	if (rt_lifetime_is_foreign())
		return 0;
	rt_caller_enter(&caller, &rt_control);
	return leave(&caller, rt_flush(&caller));
}

int ringtrace_shutdown(void)
{
	uintptr_t handles[RINGTRACE_MAX_SESSIONS];
	struct rt_caller caller;
	int first = 0;

	if (rt_lifetime_is_foreign())
		return 0;
	rt_caller_enter(&caller, &rt_control);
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
