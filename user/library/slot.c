// SPDX-License-Identifier: MIT
#include "user/library/slot.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "ring/clock.h"
#include "user/base/address.h"
#include "user/base/command_line.h"
#include "user/base/log.h"
#include "user/base/unloading.h"
#include "user/library/control.h"
#include "user/library/events/emit.h"
#include "user/library/events/registry.h"
#include "user/library/program.h"
#include "user/library/recorded.h"
#include "user/library/snapshot.h"
#include "user/protocol/ipc/handover.h"
#include "user/protocol/options/hooks.h"
#include "user/protocol/options/options.h"
#include "user/session/outputs/packer.h"
#include "user/session/outputs/path.h"
#include "user/session/outputs/probe.h"
#include "user/session/outputs/queue.h"
#include "user/session/recovery/launch.h"
#include "user/session/recovery/ring_file.h"

/* For a finisher that does not answer. */
#define FINISHER_TIMEOUT (15 * RT_SECOND)

void rt_slot_open_rings(struct rt_slot *slot, const struct ring_set *rings, uint32_t *bell,
			uint32_t wait_ms)
{
	bool rseq = !rt_why_no_rseq();

	ring_writer_open(&rt_writers[slot->index], rings, bell, wait_ms * RT_MS, rseq);
	rt_snapshot_allow(slot->index, true);
	rt_atomic_store(&rt_use_counter, !rt_why_no_counter(), RELAXED);
	rt_atomic_store(&rt_slow_sessions, rseq ? ~RT_SLOTS : UINT32_MAX, RELEASE);
	rt_atomic_store(&rings->header->activity_offset,
			(intptr_t)&rt_self.magic - (intptr_t)__builtin_thread_pointer(), RELAXED);
	/* To tell the sampler of that. A child's own flusher is left asleep, or it would open a
	 * file. */
	if (!slot->parent.header)
		rt_bell_ring(bell);
	rt_events_attach(slot->index, slot->options.providers);
	rt_program_open(slot->index, slot->options.providers, slot->handle);
	slot->running = slot->mapped = true;
}

static void do_chores(void)
{
	if (!ring_counter_trusted() &&
	    __atomic_exchange_n(&rt_use_counter, false, __ATOMIC_RELAXED))
		rt_log(RINGTRACE_INFO,
		       "the kernel no longer trusts the counter; using CLOCK_MONOTONIC");
	rt_finisher_reap();
}

/* What is used becomes resident, and clients ask for 256 MB by default: so take only a part. */
static int share_out(struct rt_session_config *config, struct ring_shape *shape)
{
	uint64_t ceiling = (uint64_t)MIN(config->options.buffer_mb, RT_MAX_BUFFER_MB) << 20;
	uint64_t part = MAX(ceiling / 8, RT_QUEUE_CAPACITY), usual;
	uint32_t cpus = ring_possible_cpus();

	ring_shape_for(shape, cpus, 0);
	usual = (uint64_t)cpus * shape->ring_size;
	config->queue_size = MIN(ceiling / 2, part);
	if (ring_shape_for(shape, cpus, MIN(ceiling / 2, MAX(part, usual))))
		return rt_fail(-EINVAL, "a buffer of %u MB is too small for %u CPUs; ask for more",
			       config->options.buffer_mb, cpus);
	return 0;
}

static struct rt_session_config config_of(struct rt_slot *slot, const struct ring_set *rings)
{
	return (struct rt_session_config){
		.options = slot->options,
		.own = slot->own,
		.scope = RT_SCOPE_SELF,
		.pid = getpid(),
		.program = rt_program_name(),
		.parent_lost = slot->parent.header ? &slot->parent.controls->lost : NULL,
		.stacks = rt_events_have_stacks(slot->options.providers),
		.rings = rings,
		.chore = do_chores,
		.progress = &rt_supervisor.bell,
	};
}

static int map_rings(struct ring_set *rings, const struct ring_shape *shape)
{
	int err = ring_set_create(rings, shape, -1);

	return err ? rt_fail(err, "cannot map the rings: %s; ask for a smaller buffer",
			     rt_strerror(err))
		   : 0;
}

/* A full disk must not cost the trace too, and a forked child has nobody to refuse. */
static int map_own_rings(struct rt_slot *slot, struct ring_set *rings,
			 const struct ring_shape *shape, struct rt_ring_file **file)
{
	bool forked = slot->parent.header;
	int err;

	if (!slot->options.ring_dir)
		return map_rings(rings, shape);
	err = rt_ring_file_create(file, rings, shape, slot->options.ring_dir, forked);
	if (!err)
		return 0;
	if (!forked && err != -ENOSPC && err != -EDQUOT && err != -EFBIG)
		return rt_fail(
			err,
			"cannot make a ring file in %.500s: %s; name a folder that you can write",
			slot->options.ring_dir, rt_strerror(err));
	rt_log(RINGTRACE_WARNING,
	       "cannot make a ring file of %zu MB in %.500s: %s; make room, or a kill will lose the last events",
	       (ring_set_size(shape) >> 20) + 1, slot->options.ring_dir, rt_strerror(err));
	return map_rings(rings, shape);
}

/* Takes over @rings, and @session unless its start failed with @err. */
static int adopt(struct rt_slot *slot, struct ring_set *rings, struct rt_session *session, int err)
{
	slot->session = session;
	if (err)
		ring_set_vacate(rings, &rt_writers[slot->index].site);
	else
		rt_slot_open_rings(slot, rings, &rings->header->bell,
				   rt_options_wait_ms(&slot->options));
	return err;
}

static int start_flusher(struct rt_slot *slot)
{
	struct ring_set rings = { 0 };
	struct rt_session_config config = config_of(slot, &rings);
	struct rt_session *session = NULL;
	struct ring_shape shape;
	int err = rt_options_shape(&slot->options, &shape), lock;

	if (!err && rt_session_needs_finisher(&config))
		ring_shape_fit(&shape, rt_memory_journal_size(&shape) + getpagesize());
	err = err ?: map_own_rings(slot, &rings, &shape, &config.ring_file);
	if (err)
		return err;
	lock = config.ring_file ? config.ring_file->lock : -1;
	ring_set_settle(&rings, &rt_writers[slot->index].site);
	err = rt_session_start(&session, &config);
	if (lock >= 0)
		close(lock);
	return adopt(slot, &rings, session, err);
}

void rt_slot_prepare(const struct ringtrace_options *options)
{
	char why[RT_WHY_SIZE];

	if (rt_options_sample(options) || options->alloc_bytes || options->exceptions)
		rt_profiler_load(why);
	if (rt_path_is_packed(options->output ?: ""))
		rt_packer_load();
	/* The thread that looks up a host can be neither stopped nor joined. */
	if (strcasestr(options->output ?: "", "tcp://"))
		rt_stay_loaded();
	rt_events_prepare_names(options->providers);
}

/* Takes over @output. Paths are absolute, as a daemon changes its folder before it forks. */
static int keep_options(struct rt_slot *slot, const struct ringtrace_options *options, char *output)
{
	slot->options = *options;
	slot->options.output = output;
	slot->options.providers = rt_hooks_providers(options);
	slot->options.trigger = strdup(options->trigger ?: "");
	slot->options.ring_dir = options->ring_dir ? rt_absolute(options->ring_dir) : NULL;
	return output && slot->options.providers && slot->options.trigger &&
			       !slot->options.ring_dir == !options->ring_dir
		       ? 0
		       : rt_fail(-ENOMEM, "cannot start a session: out of memory");
}

/* A sampler takes long to start, and the program's fork() and exit() need the lock. */
int rt_slot_start_stream(struct rt_slot *slot, const struct ringtrace_options *options,
			 int connection, struct rt_caller *caller)
{
	int err = keep_options(slot, options, strdup(options->output));
	struct ring_set rings = { 0 };
	struct rt_session_config config = config_of(slot, &rings);
	struct rt_session *session = NULL;
	struct ring_shape shape;

	err = err ?: share_out(&config, &shape) ?: map_rings(&rings, &shape);
	if (err)
		return err;
	ring_set_settle(&rings, &rt_writers[slot->index].site);
	config.connection = connection;
	slot->starting = true;
	rt_caller_leave(caller);
	err = rt_session_start(&session, &config);
	rt_caller_return(caller);
	slot->starting = false;
	return adopt(slot, &rings, session, err);
}

int rt_slot_start(struct rt_slot *slot, const struct ringtrace_options *options)
{
	struct rt_session_status status;
	int err = keep_options(slot, options, rt_absolute(options->output)) ?: start_flusher(slot);

	if (err)
		return err;
	rt_session_status(slot->session, &status);
	slot->inheritable = status.inheritable;
	slot->deadline = options->duration_ms ? rt_now() + options->duration_ms * RT_MS : 0;
	return 0;
}

void rt_slot_close(struct rt_slot *slot)
{
	struct ring_writer *writer = &rt_writers[slot->index];

	if (!slot->running)
		return;
	slot->closing = !rt_program_close(slot->index);
	if (slot->closing)
		return;
	rt_recorded_show(slot);
	slot->running = false;
	rt_events_detach(slot->index);
	rt_snapshot_allow(slot->index, false);
	slot->retired = !ring_writer_close(writer);
	if (slot->recorder)
		rt_atomic_store(&writer->set.header->closed, 1, RELEASE);
	rt_slot_finish(slot);
}

void rt_slot_finish(struct rt_slot *slot)
{
	if (slot->session)
		rt_session_finish(slot->session);
	/* A second call must not put the deadline off. */
	if (!slot->journal ||
	    __atomic_exchange_n(&rt_writers[slot->index].set.header->closed, 1, __ATOMIC_RELEASE))
		return;
	rt_bell_ring(&slot->journal->to_finisher);
	slot->deadline = rt_now() + FINISHER_TIMEOUT;
}

bool rt_slot_finished(const struct rt_slot *slot)
{
	if (slot->journal)
		return rt_atomic_load(&slot->journal->state, ACQUIRE) == RT_FINISHED ||
		       rt_now() > slot->deadline;
	return !slot->session || rt_session_finished(slot->session);
}

bool rt_slot_hand_over(struct rt_slot *slot)
{
	uint64_t deadline = rt_now() + FINISHER_TIMEOUT;
	struct rt_journal_in_memory *journal;

	journal = slot->journal = rt_session_hand_over(slot->session);
	if (!journal)
		return false;
	slot->session = NULL;
	if (rt_options_sample(&slot->options))
		rt_log(RINGTRACE_WARNING,
		       "sampling ends, as our threads have left for unshare() or setns(); use `ringtrace record`");
	for (rt_bell_arm(&journal->to_program);
	     rt_atomic_load(&journal->state, ACQUIRE) == RT_WATCHED && rt_now() < deadline;
	     rt_bell_arm(&journal->to_program))
		rt_bell_sleep(&journal->to_program, RT_SECOND);
	return true;
}

static void reap_finisher(struct rt_slot *slot, const struct ring_set *rings)
{
	struct rt_totals totals = { 0 };

	rt_totals_add(&totals, slot->index);
	slot->stats = (struct ringtrace_stats){ .events = totals.written, .lost = totals.lost };
	slot->result = slot->journal->state == RT_FINISHED ? 0 : -ETIMEDOUT;
	munmap(slot->journal, rt_memory_journal_size(&rings->shape));
	slot->journal = NULL;
}

static void unmap_rings(struct rt_slot *slot, struct ring_set *rings, uint32_t *bell)
{
	if (slot->mapped && !slot->retired) {
		if (slot->recorder)
			rt_handover_unmap_bell(bell);
		ring_set_vacate(rings, &rt_writers[slot->index].site);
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

	if (slot->closing)
		rt_slot_close(slot);
	if (slot->starting || slot->running || !rt_slot_finished(slot))
		return false;
	if (slot->journal)
		reap_finisher(slot, &writer->set);
	if (slot->session) {
		slot->result = rt_session_stop(slot->session, &status);
		slot->stats = status.stats;
		slot->session = NULL;
	}
	unmap_rings(slot, &writer->set, writer->bell);
	if (slot->client)
		rt_slot_free(slot);
	return true;
}

void rt_slot_forked(struct rt_slot *slot, bool follow)
{
	struct ring_writer *writer = &rt_writers[slot->index];
	struct ring_set rings = writer->set, parent = { 0 };
	uint32_t *bell = writer->bell;

	if (!slot->mapped) {
		if (slot->starting)
			rt_slot_free(slot);
		return;
	}
	follow &= !rt_recorded_is_over(slot);
	rt_events_detach(slot->index);
	rt_snapshot_allow(slot->index, false);
	slot->retired |= !ring_writer_abandon(writer);
	follow &= slot->running && !slot->closing && slot->inheritable && !slot->retired;
	if (follow && !slot->recorder)
		parent = ring_set_split(&rings);
	/* The parent's session is not freed: its flusher may have been in the midst of anything. */
	slot->session = NULL;
	slot->journal = NULL;
	slot->running = slot->closing = false;
	unmap_rings(slot, &rings, bell);
	slot->parent = parent;
	if (follow && slot->recorder)
		rt_recorded_rejoin(slot);
	else if (follow)
		slot->result = start_flusher(slot);
	else if (slot->client)
		rt_slot_free(slot);
}

void rt_slot_free(struct rt_slot *slot)
{
	free(slot->recorder);
	free((char *)slot->options.output);
	free((char *)slot->options.ring_dir);
	free((char *)slot->options.providers);
	free((char *)slot->options.trigger);
	*slot = (struct rt_slot){ .retired = slot->retired };
}
