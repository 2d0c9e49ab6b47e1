// SPDX-License-Identifier: MIT
#include "user/library/slot.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ring/clock.h"
#include "user/events/emit.h"
#include "user/events/registry.h"
#include "user/library/control.h"
#include "user/session/handover.h"
#include "user/session/log.h"
#include "user/session/options.h"
#include "user/session/probe.h"

static void open_rings(struct rt_slot *slot, const struct ring_set *rings, uint32_t *bell,
		       uint32_t wait_ms)
{
	bool rseq = !rt_why_no_rseq();

	ring_writer_open(&rt_writers[slot->index], rings, bell, wait_ms * RING_MS, rseq);
	rt_emit_use(rseq, !rt_why_no_counter());
	rt_events_attach(slot->index, slot->providers);
	slot->running = slot->mapped = true;
}

static void check_counter(void)
{
	if (!ring_counter_trusted() && rt_emit_drop_counter())
		rt_log(RINGTRACE_INFO,
		       "the kernel no longer trusts the counter; using CLOCK_MONOTONIC");
}

static int start_flusher(struct rt_slot *slot)
{
	struct ring_set rings;
	struct rt_session_config config = {
		.options = slot->options,
		.scope = RT_SCOPE_SELF,
		.pid = getpid(),
		.program = program_invocation_short_name,
		.parent_lost = slot->parent.header ? &slot->parent.controls->lost : NULL,
		.stacks = rt_events_have_stacks(slot->providers),
		.rings = &rings,
		.chore = check_counter,
		.progress = &rt_control_bell,
	};
	struct ring_shape shape;
	int err = rt_options_shape(&slot->options, &shape);

	if (err)
		return err;
	err = ring_set_create(&rings, &shape, -1);
	if (err)
		return rt_fail(err, "cannot map the rings: %s; ask for a smaller buffer",
			       rt_strerror(err));
	err = rt_session_start(&slot->session, &config);
	if (err)
		ring_set_unmap(&rings);
	else
		open_rings(slot, &rings, &rings.header->bell, rt_options_wait_ms(&slot->options));
	return err;
}

/* A daemon changes its folder before its children open their files. */
static char *absolute(const char *path)
{
	char folder[PATH_MAX], *joined;

	if (*path == '/' || !strcmp(path, "-") || !getcwd(folder, sizeof(folder)))
		return strdup(path);
	return asprintf(&joined, "%s/%s", folder, path) < 0 ? NULL : joined;
}

int rt_slot_start(struct rt_slot *slot, const struct ringtrace_options *options)
{
	struct rt_session_status status;
	int err;

	slot->options = *options;
	slot->options.output = slot->output = absolute(options->output);
	slot->options.providers = slot->providers = strdup(options->providers ?: "");
	if (!slot->output || !slot->providers)
		return rt_fail(-ENOMEM, "cannot start a session: out of memory");
	err = start_flusher(slot);
	if (err)
		return err;
	rt_session_status(slot->session, &status);
	slot->inheritable = status.is_file;
	slot->deadline = options->duration_ms ? ring_now() + options->duration_ms * RING_MS : 0;
	return 0;
}

static int ask_recorder(struct rt_slot *slot)
{
	struct rt_handover handover;
	int err = slot->recorder ? rt_handover_request(&handover, slot->recorder, RT_WANT_EVENTS)
				 : -ENOMEM;

	if (err) {
		rt_log(RINGTRACE_WARNING,
		       "the recorder takes no events: %s; if it has ended, or is in another network namespace, unset " RT_RECORDER_VARIABLE,
		       rt_strerror(err));
		return err;
	}
	free(slot->providers);
	slot->providers = handover.providers;
	open_rings(slot, &handover.rings, handover.bell, handover.wait_ms);
	return 0;
}

int rt_slot_join_recorder(struct rt_slot *slot, const char *address)
{
	slot->recorder = strdup(address);
	slot->inheritable = true;
	return ask_recorder(slot);
}

void rt_slot_close(struct rt_slot *slot)
{
	struct ring_writer *writer = &rt_writers[slot->index];

	if (!slot->running)
		return;
	slot->running = false;
	rt_events_detach(slot->index);
	slot->retired = !ring_writer_close(writer);
	if (slot->session)
		rt_session_finish(slot->session);
	else
		ring_store(&writer->set.header->closed, 1, RELEASE); /* to the recorder */
}

static void unmap_rings(struct rt_slot *slot, struct ring_set *rings, uint32_t *bell)
{
	if (slot->mapped && !slot->retired) {
		if (slot->recorder)
			rt_handover_unmap_bell(bell);
		ring_set_unmap(rings);
	}
	if (slot->parent.header)
		ring_set_unmap(&slot->parent);
	slot->parent.header = NULL;
	slot->mapped = false;
}

bool rt_slot_reap(struct rt_slot *slot)
{
	struct ring_writer *writer = &rt_writers[slot->index];
	struct rt_session_status status;

	if (slot->running || (slot->session && !rt_session_finished(slot->session)))
		return false;
	if (slot->session) {
		slot->result = rt_session_stop(slot->session, &status);
		slot->stats = status.stats;
		slot->session = NULL;
	}
	unmap_rings(slot, &writer->set, writer->bell);
	return true;
}

void rt_slot_forked(struct rt_slot *slot, bool follow)
{
	struct ring_writer *writer = &rt_writers[slot->index];
	struct ring_set rings = writer->set, parent = { 0 };
	uint32_t *bell = writer->bell;

	if (!slot->mapped)
		return;
	rt_events_detach(slot->index);
	slot->retired |= !ring_writer_abandon(writer);
	follow &= slot->running && slot->inheritable && !slot->retired;
	if (follow && slot->session)
		parent = ring_set_split(&rings);
	/* The parent's session is not freed: its flusher may have been in the midst of anything. */
	slot->session = NULL;
	slot->running = false;
	unmap_rings(slot, &rings, bell);
	slot->parent = parent;
	if (follow)
		slot->result = slot->recorder ? ask_recorder(slot) : start_flusher(slot);
}

void rt_slot_free(struct rt_slot *slot)
{
	free(slot->recorder);
	free(slot->output);
	free(slot->providers);
	*slot = (struct rt_slot){ .retired = slot->retired };
}
