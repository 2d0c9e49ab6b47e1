// SPDX-License-Identifier: MIT
#include "user/library/commands.h"

#include <errno.h>
#include <sys/param.h>

#include "user/library/callbacks/callbacks.h"
#include "user/library/diagnostics/collect.h"
#include "user/library/events/registry.h"
#include "user/library/live.h"
#include "user/library/recorded.h"
#include "user/library/snapshot.h"

#define LIST_PAGE 60000

/* The answer goes out when the events are on, and before the first byte of the trace. */
static uint32_t start_stream(struct rt_call *call, struct ringtrace_options options)
{
	struct rt_slot *slot;
	int err;
	RT_GUARD(caller, &rt_control);

	if (!rt_live_is_open())
		return RT_IPC_FAIL;
	slot = rt_slot_claim(true);
	if (!slot)
		return RT_IPC_TOO_MANY_SESSIONS;
	options.output = "a client's trace";
	err = rt_slot_start_stream(slot, &options, call->fd, &caller);
	if (err) {
		rt_slot_free(slot);
		return err == -EINVAL ? RT_IPC_INVALID_ARGUMENT : RT_IPC_FAIL;
	}
	call->session = slot->handle;
	rt_put_uint(&call->reply, call->session, sizeof(uint64_t));
	rt_call_answer(call, 0);
	rt_session_release(slot->session);
	if (!rt_live_is_open()) {
		rt_session_hurry(slot->session);
		rt_slot_close(slot);
	}
	rt_bell_ring(&rt_supervisor.bell);
	return 0;
}

static uint32_t collect_tracing(struct rt_call *call)
{
	struct rt_collect collect;
	uint32_t code = rt_collect_parse(&collect, call->request);

	if (!code) {
		rt_slot_prepare(&collect.options);
		code = start_stream(call, collect.options);
	}
	rt_buffer_free(&collect.providers);
	return code;
}

/* The supervisor reaps it. The program's own sessions are not a client's to end. */
static void end_stream(uintptr_t session)
{
	RT_GUARD(caller, &rt_control);
	struct rt_slot *slot = rt_slot_find(session);

	if (slot && slot->client)
		rt_slot_close(slot);
}

/* As in .NET, to stop a session that is gone is no error. */
static uint32_t stop_tracing(struct rt_call *call)
{
	uint64_t session = rt_take_uint(&call->request.payload, sizeof(session));

	if (call->request.payload.failed)
		return RT_IPC_BAD_ENCODING;
	end_stream(session);
	rt_put_uint(&call->reply, session, sizeof(session));
	return 0;
}

static uint32_t capture_state(struct rt_call *call)
{
	struct rt_buffer name = { 0 };
	uint32_t code;

	rt_ipc_take_text(&call->request.payload, &name);
	code = call->request.payload.failed ? RT_IPC_BAD_ENCODING : name.failed ? RT_IPC_FAIL : 0;
	if (!code)
		rt_put_uint(&call->reply, rt_callbacks_capture((char *)name.data),
			    sizeof(uint32_t));
	rt_buffer_free(&name);
	return code;
}

static uint32_t identify(struct rt_call *call)
{
	RT_GUARD(caller, &rt_control);

	rt_ipc_put_string(&call->reply, RINGTRACE_VERSION, strlen(RINGTRACE_VERSION));
	rt_put_uint(&call->reply, !rt_slot_is_left_for_client(), 1);
	return 0;
}

/* Each page has the size of the whole, by which the client sees a change between two. */
static uint32_t list_events(struct rt_call *call)
{
	size_t offset = rt_take_uint(&call->request.payload, 4);
	struct rt_buffer all = { 0 };
	uint32_t code;

	rt_events_describe(&all);
	code = call->request.payload.failed ? RT_IPC_BAD_ENCODING : all.failed ? RT_IPC_FAIL : 0;
	rt_put_uint(&call->reply, all.size, 4);
	if (offset < all.size)
		rt_put(&call->reply, all.data + offset, MIN(all.size - offset, LIST_PAGE));
	rt_buffer_free(&all);
	return code;
}

static uint32_t serve(struct rt_call *call)
{
	rt_callbacks_not_from_here();
	switch (call->request.command) {
	case RT_IPC_STOP_TRACING:
		return stop_tracing(call);
	case RT_IPC_COLLECT_TRACING ... RT_IPC_COLLECT_TRACING6:
		return collect_tracing(call);
	case RT_IPC_CAPTURE:
		return capture_state(call);
	case RT_IPC_SNAPSHOT:
		return rt_snapshot_command(call);
	case RT_IPC_IDENTIFY:
		return identify(call);
	case RT_IPC_LIST_EVENTS:
		return list_events(call);
	case RT_IPC_ATTACH:
		return rt_recorded_attach(call);
	case RT_IPC_DETACH:
		return rt_recorded_detach(call);
	default:
		return RT_IPC_UNKNOWN_COMMAND;
	}
}

const struct rt_server_host rt_commands = { serve, end_stream };
