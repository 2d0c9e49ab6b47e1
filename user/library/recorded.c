// SPDX-License-Identifier: MIT
#include "user/library/recorded.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "user/base/files.h"
#include "user/base/log.h"
#include "user/base/proc_stat.h"
#include "user/base/system.h"
#include "user/library/control.h"
#include "user/library/events/registry.h"
#include "user/library/live.h"
#include "user/protocol/ipc/handover.h"
#include "user/protocol/ipc/name.h"

#define MAX_ANCESTORS 1024

struct request {
	const char *address;
	struct rt_handover handover;
	int err;
};

static void *ask_with_own_descriptors(void *context)
{
	struct request *request = context;

	prctl(PR_SET_NAME, "ringtrace-join");
	if (!close_range(0, ~0u, CLOSE_RANGE_UNSHARE))
		request->err =
			rt_handover_request(&request->handover, request->address, RT_WANT_EVENTS);
	return NULL;
}

static void release(struct rt_handover *handover)
{
	free(handover->providers);
	rt_handover_unmap_bell(handover->bell);
	ring_set_unmap(&handover->rings);
}

/* Takes over @handover. */
static int open_slot(struct rt_slot *slot, struct rt_handover *handover)
{
	char *address = strndup(rt_handover_notice(&handover->rings)->address, RT_ADDRESS_SIZE);

	if (!address || !handover->providers) {
		free(address);
		release(handover);
		return -ENOMEM;
	}
	free((char *)slot->options.providers);
	slot->options.providers = handover->providers;
	free(slot->recorder);
	slot->recorder = address;
	slot->inheritable = true;
	ring_set_settle(&handover->rings, &rt_writers[slot->index].site);
	rt_slot_open_rings(slot, &handover->rings, handover->bell, handover->wait_ms);
	return 0;
}

/* Frees the slot if it fails. At the limit on descriptors, a thread with an empty table asks. */
static int ask(struct rt_slot *slot, const char *address)
{
	struct request request = { .address = address };
	pthread_t thread;

	request.err = rt_handover_request(&request.handover, address, RT_WANT_EVENTS);
	if (request.err == -EMFILE &&
	    !pthread_create(&thread, NULL, ask_with_own_descriptors, &request))
		pthread_join(thread, NULL);
	request.err = request.err ?: open_slot(slot, &request.handover);
	if (request.err)
		rt_slot_free(slot);
	else
		rt_recorded_show(slot);
	return request.err;
}

static int warn_of(int err)
{
	if (err)
		rt_log(RINGTRACE_WARNING,
		       "cannot get rings from the recorder: %s; if it has ended, unset " RT_RECORDER_VARIABLE,
		       rt_strerror(err));
	return err;
}

static bool has_joined(const char *address)
{
	for_each_slot(slot)
		if (slot->recorder &&
		    rt_address_parse(slot->recorder).name == rt_address_parse(address).name)
			return true;
	return false;
}

static int join(const char *address)
{
	struct rt_slot *slot;

	if (has_joined(address))
		return 0;
	slot = rt_slot_claim(true);
	return slot ? ask(slot, address) : -EBUSY;
}

int rt_recorded_join(const char *address)
{
	return warn_of(join(address));
}

int rt_recorded_rejoin(struct rt_slot *slot)
{
	return warn_of(ask(slot, slot->recorder));
}

/* A start time, unlike a pid, is the same in every PID namespace. */
static bool descends_from(uint64_t start_time)
{
	pid_t pid = 0;

	for (int depth = 0; depth < MAX_ANCESTORS; depth++) {
		if (rt_stat_field(pid, RT_STAT_START_TIME) == start_time)
			return true;
		pid = (pid_t)rt_stat_field(pid, RT_STAT_PARENT);
		if (!pid)
			break;
	}
	return false;
}

bool rt_recorded_look_around(void)
{
	char text[RT_ADDRESS_SIZE];
	struct rt_address address;
	bool joined = false;

	rt_each_entry(entry, folder, getauxval(AT_SECURE) ? NULL : opendir(rt_ipc_folder())) {
		if (!rt_address_of_file(entry->d_name, &address) ||
		    (address.root && !descends_from(address.root)))
			continue;
		rt_address_format(&address, text);
		joined |= !join(text);
	}
	return joined;
}

void rt_recorded_show(const struct rt_slot *slot)
{
	const struct ring_writer *writer = &rt_writers[slot->index];

	if (slot->recorder && slot->running && writer->set.header->blind &&
	    rt_events_have_stacks(slot->options.providers))
		rt_handover_show(&writer->set, writer->bell);
}

bool rt_recorded_is_over(const struct rt_slot *slot)
{
	return slot->recorder && slot->running && rt_handover_over(&rt_writers[slot->index].set);
}

/* Takes over @handover. The supervisor runs already, as it does while there is a server. */
static uint32_t accept_grant(struct rt_handover *handover)
{
	RT_GUARD(caller, &rt_control);
	bool needless = !rt_live_is_open() || rt_handover_over(&handover->rings) ||
			has_joined(rt_handover_notice(&handover->rings)->address);
	struct rt_slot *slot = needless ? NULL : rt_slot_claim(true);

	if (!slot) {
		release(handover);
		return needless ? 0 : RT_IPC_TOO_MANY_SESSIONS;
	}
	if (open_slot(slot, handover)) {
		rt_slot_free(slot);
		return RT_IPC_FAIL;
	}
	rt_bell_ring(&rt_supervisor.bell);
	return 0;
}

uint32_t rt_recorded_attach(struct rt_call *call)
{
	struct rt_cursor *in = &call->request.payload,
			 head = rt_take(in, sizeof(struct rt_handover_grant));
	struct rt_handover_grant grant;
	struct rt_handover handover;

	if (in->failed)
		return RT_IPC_BAD_ENCODING;
	memcpy(&grant, head.at, sizeof(grant));
	if (rt_handover_map(&handover, &grant, call->fds))
		return RT_IPC_INVALID_ARGUMENT;
	handover.providers = strndup((const char *)in->at, rt_cursor_left(in));
	return accept_grant(&handover);
}

/* Gives how many sessions are still open, as the program has its last state to write. */
uint32_t rt_recorded_detach(struct rt_call *call)
{
	uint32_t open = 0;
	RT_GUARD(caller, &rt_control);

	for_each_slot(slot) {
		if (!rt_recorded_is_over(slot))
			continue;
		rt_slot_close(slot);
		open += !rt_slot_reap(slot);
	}
	rt_put_uint(&call->reply, open, sizeof(open));
	return 0;
}
