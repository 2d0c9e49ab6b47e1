// SPDX-License-Identifier: MIT
#include "user/profiler/processes/sideband.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "user/profiler/host.h"
#include "user/profiler/perf_listener.h"
#include "user/profiler/processes/records.h"
#include "user/profiler/scope/members.h"

#define MAX_EVENTS 4096 /* and at most a quarter of ulimit -n */
#define PAUSE_US 2000	/* between wake-ups, so that a storm is read in batches */

struct rt_sideband {
	const struct rt_profiler_config *config;
	int cgroup;
	size_t watched_rings; /* those that the threads' events write to already */
	bool partial;

	struct rt_perf_listener listener; /* its lock guards the rest */
	struct rt_records records;
	uint64_t read_time; /* what is lost is younger than this */
};

static void read_rings(void *context)
{
	struct rt_sideband *sideband = context;
	uint64_t now = rt_now();

	rt_each(ring, &sideband->listener.rings) {
		sideband->records.cpu = ring->cpu;
		if (!rt_perf_ring_read(ring, rt_records_take, &sideband->records))
			sideband->records.dropped = true;
	}
	rt_records_follow_execs(&sideband->records, now);
	if (!sideband->records.dropped)
		sideband->read_time = now;
}

bool rt_sideband_collect(struct rt_sideband *sideband, rt_timeline *timeline, bool wait)
{
	struct rt_timeline_event loss = { .kind = RT_CHANGES_LOST };
	pthread_mutex_t *lock = &sideband->listener.lock;

	if (wait ? pthread_mutex_lock(lock) : pthread_mutex_trylock(lock))
		return false;
	read_rings(sideband);
	if (!rt_timeline_move(timeline, &sideband->records.heard))
		sideband->records.dropped = true;
	loss.time = sideband->read_time;
	loss.lost_until = rt_now();
	if (sideband->records.dropped && rt_timeline_add(timeline, &loss))
		sideband->records.dropped = false;
	pthread_mutex_unlock(lock);
	return true;
}

static bool is_family(const struct rt_sideband *sideband)
{
	return sideband->config->scope != RT_SCOPE_CGROUP &&
	       sideband->config->scope != RT_SCOPE_ALL;
}

/* A CPU's event would tell of every process. The kernel ends a thread's when it becomes set-id. */
static bool follows_threads(const struct rt_sideband *sideband)
{
	return is_family(sideband) || rt_scope_is_limited(sideband->config);
}

/* @tid is -1 for whatever runs on the CPU, in the cgroup if there is one. */
static int open_event(const struct rt_sideband *sideband, pid_t tid, int cpu)
{
	struct perf_event_attr attr = {
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME, /* longer records wake us more often */
		.sample_id_all = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.inherit = follows_threads(sideband),
		.inherit_thread = sideband->config->scope == RT_SCOPE_SELF,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
	};
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	if (rt_count(&sideband->listener.events) >= MIN(MAX_EVENTS, files.rlim_cur / 4))
		return -EMFILE;
	return rt_host_perf_event(attr, tid, cpu, tid < 0 ? sideband->cgroup : -1);
}

static void watch_thread(void *context, pid_t pid, pid_t tid)
{
	struct rt_sideband *sideband = context;
	int err = 0;

	(void)pid;
	for (size_t i = sideband->watched_rings; !err && i < rt_count(&sideband->listener.rings);
	     i++) {
		const struct rt_perf_ring *ring = &sideband->listener.rings.items[i];

		err = rt_perf_listener_add_event(&sideband->listener,
						 open_event(sideband, tid, ring->cpu), ring);
	}
	/*
	 * A thread that is gone may have left others that we did not list. A cgroup cannot be
	 * watched where the perf_event controller belongs to cgroup v1.
	 */
	if (err)
		sideband->partial = true;
}

/* Those that come later from outside are met by their samples. */
static int watch_members(struct rt_sideband *sideband)
{
	struct rt_dict members = { 0 };
	int err = rt_members_list(&members, sideband->config, sideband->cgroup);

	for (uint32_t i = 0; i < members.count; i++)
		rt_proc_threads(rt_members_at(&members, i), false, watch_thread, sideband);
	rt_dict_free(&members);
	sideband->partial = true;
	return err;
}

/* Events that follow threads outlive a CPU's time offline. Those of the CPU itself do not. */
static void check_cpus(struct rt_sideband *sideband)
{
	for (size_t i = 0; i < sideband->watched_rings && !follows_threads(sideband); i++)
		sideband->partial = sideband->partial ||
				    rt_perf_ring_has_stopped(&sideband->listener.rings.items[i]);
}

int rt_sideband_refresh(struct rt_sideband *sideband)
{
	int err;

	check_cpus(sideband);
	err = rt_perf_listener_add_rings(&sideband->listener, 0);
	if (!err && sideband->watched_rings < rt_count(&sideband->listener.rings)) {
		sideband->partial |= sideband->watched_rings > 0;
		if (is_family(sideband))
			err = rt_proc_threads(sideband->config->pid,
					      sideband->config->scope != RT_SCOPE_SELF,
					      watch_thread, sideband);
		else if (follows_threads(sideband))
			err = watch_members(sideband);
		else
			watch_thread(sideband, -1, -1);
		sideband->watched_rings = rt_count(&sideband->listener.rings);
	}
	sideband->partial |= err < 0;
	return err;
}

bool rt_sideband_is_partial(const struct rt_sideband *sideband)
{
	return sideband->partial;
}

int rt_sideband_open(struct rt_sideband **out, const struct rt_profiler_config *config,
		     struct rt_modules *modules)
{
	struct rt_sideband *sideband = *out = malloc(sizeof(*sideband));
	int err;

	if (!sideband)
		return -ENOMEM;
	*sideband = (struct rt_sideband){
		.records = { .modules = modules, .time_offset = rt_host_time_offset() },
		.config = config,
		.cgroup = -1,
		.listener = { read_rings, sideband, .pause_us = PAUSE_US },
		.read_time = rt_now(),
	};
	err = rt_perf_listener_open(&sideband->listener);
	if (!err && config->scope == RT_SCOPE_CGROUP) {
		sideband->cgroup = open(config->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		err = sideband->cgroup < 0 ? -errno : 0;
	}
	err = err ?: rt_sideband_refresh(sideband);
	return err ?: rt_perf_listener_start(&sideband->listener, "ringtrace-maps");
}

void rt_sideband_close(struct rt_sideband *sideband)
{
	if (!sideband)
		return;
	rt_perf_listener_close(&sideband->listener);
	if (sideband->cgroup >= 0)
		close(sideband->cgroup);
	rt_timeline_free(&sideband->records.heard);
	rt_timeline_free(&sideband->records.execs);
	free(sideband);
}
