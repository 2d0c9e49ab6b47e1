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
	slot->running = true;
}

static void unmap_rings(const struct rt_slot *slot, struct ring_set *rings, uint32_t *bell)
{
	if (slot->recorder)
		rt_handover_unmap_bell(bell);
	ring_set_unmap(rings);
}

static int start_flusher(struct rt_slot *slot, bool forked, void (*chore)(void))
{
	struct ring_set rings;
	struct rt_session_config config = {
		.options = slot->options,
		.scope = RT_SCOPE_SELF,
		.pid = getpid(),
		.program = program_invocation_short_name,
		.forked = forked,
		.rings = &rings,
		.chore = chore,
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

int rt_slot_start(struct rt_slot *slot, const struct ringtrace_options *options,
		  void (*chore)(void))
{
	struct rt_session_status status;
	int err;

	slot->options = *options;
	slot->options.output = slot->output = absolute(options->output);
	slot->options.providers = slot->providers = strdup(options->providers ?: "");
	if (!slot->output || !slot->providers)
		return rt_fail(-ENOMEM, "cannot start a session: out of memory");
	err = start_flusher(slot, false, chore);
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
		       "the recorder takes no events: %s; if it has ended, unset " RT_RECORDER_VARIABLE,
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

void rt_slot_end(struct rt_slot *slot)
{
	struct ring_writer *writer = &rt_writers[slot->index];
	struct rt_session_status status;
	bool clear;

	if (!slot->running)
		return;
	rt_events_detach(slot->index);
	clear = ring_writer_close(writer);
	if (slot->session) {
		slot->result = rt_session_stop(slot->session, &status);
		slot->stats = status.stats;
	}
	if (clear)
		unmap_rings(slot, &writer->set, writer->bell);
	slot->retired = !clear;
	slot->session = NULL;
	slot->running = false;
}

void rt_slot_forked(struct rt_slot *slot, bool follow, void (*chore)(void))
{
	struct ring_writer *writer = &rt_writers[slot->index];
	struct ring_set rings = writer->set;
	uint32_t *bell = writer->bell;

	if (!slot->running)
		return;
	rt_events_detach(slot->index);
	/* The parent's session is not freed: its flusher may have been in the middle of anything.
	 */
	slot->session = NULL;
	slot->running = false;
	slot->retired = !ring_writer_abandon(writer);
	if (slot->retired)
		return;
	unmap_rings(slot, &rings, bell);
	if (follow && slot->inheritable)
		slot->result =
			slot->recorder ? ask_recorder(slot) : start_flusher(slot, true, chore);
	else if (follow)
		rt_log(RINGTRACE_WARNING,
		       "the events of child %d are not traced; write to a file to follow forks",
		       getpid());
}

void rt_slot_free(struct rt_slot *slot)
{
	free(slot->recorder);
	free(slot->output);
	free(slot->providers);
	*slot = (struct rt_slot){ .retired = slot->retired };
}
