// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/affinity.h"

#include <sched.h>
#include <sys/param.h>

#include "user/base/system.h"
#include "user/profiler/samplers/bpf_scope.h"
#include "user/profiler/scope/members.h"

/* Between looks, which take 0.05 % of a CPU at most. */
#define INTERVAL (100 * RT_MS)
#define INTERVAL_PER_COST 2000

struct cpus {
	__u64 words[RT_CPU_WORDS];
};

static bool has(const __u64 *words, size_t cpu)
{
	return __atomic_load_n(&words[cpu / 64], __ATOMIC_SEQ_CST) >> cpu % 64 & 1;
}

static bool is_empty(const struct cpus *cpus)
{
	return !memcmp(cpus, &(struct cpus){ 0 }, sizeof(*cpus));
}

/* A clock runs unless its CPU is unused, and stops only if that is also in @stoppable. */
static void switch_clocks(struct rt_affinity *affinity, const struct cpus *stoppable)
{
	for (size_t cpu = 0; cpu < rt_count(&affinity->clocks.by_cpu); cpu++) {
		bool used = !has(affinity->bpf->bss->unused_cpus, cpu);

		if (used || has(stoppable->words, cpu))
			rt_clock_switch(&affinity->clocks.by_cpu.items[cpu], used);
	}
}

static int ignore(void *context, void *data, size_t size)
{
	(void)context, (void)data, (void)size;
	return 0;
}

static void take_claims(void *context)
{
	struct rt_affinity *affinity = context;

	ring_buffer__consume(affinity->claims);
	switch_clocks(affinity, &(struct cpus){ 0 });
}

static bool attach(struct rt_affinity *affinity)
{
	struct bpf_program *place = affinity->bpf->progs.ringtrace_place;
	struct bpf_program *join = affinity->bpf->progs.ringtrace_join;
	struct bpf_link **links = affinity->links;

	affinity->claims =
		ring_buffer__new(bpf_map__fd(affinity->bpf->maps.cpu_claims), ignore, NULL, NULL);
	links[0] = bpf_program__attach_raw_tracepoint(place, "sched_migrate_task");
	links[1] = bpf_program__attach_raw_tracepoint(place, "sched_wakeup_new");
	if (bpf_program__autoload(join))
		links[2] = bpf_program__attach_raw_tracepoint(join, "cgroup_attach_task");
	return affinity->claims && links[0] && links[1] &&
	       (links[2] || !bpf_program__autoload(join));
}

/* Without the listener no clock may stop. */
static bool can_listen(struct rt_affinity *affinity)
{
	struct rt_perf_listener *listener = &affinity->listener;

	if (affinity->tried)
		return listener->running;
	affinity->tried = true;
	*listener = (struct rt_perf_listener){ .woken = take_claims, .context = affinity };
	rt_bpf_quiet(true);
	if (!rt_perf_listener_open(listener) && attach(affinity) &&
	    !rt_perf_listener_watch(listener, bpf_map__fd(affinity->bpf->maps.cpu_claims)))
		rt_perf_listener_start(listener, "ringtrace-cpus");
	rt_bpf_quiet(false);
	return listener->running;
}

static void subtract_thread(void *context, pid_t pid, pid_t tid)
{
	struct cpus *unused = context, allowed;

	(void)pid;
	if (!sched_getaffinity(tid, sizeof(allowed), (cpu_set_t *)&allowed))
		for (int i = 0; i < RT_CPU_WORDS; i++)
			unused->words[i] &= ~allowed.words[i];
}

/*
 * As a rule its first thread may run anywhere, and then no other is looked at. Threads that cannot
 * be listed, as after a chroot(), may be anywhere too.
 */
static void subtract_process(struct cpus *unused, pid_t pid)
{
	if (!is_empty(unused))
		subtract_thread(unused, pid, pid);
	if (!is_empty(unused) && rt_proc_threads(pid, false, subtract_thread, unused) &&
	    sched_getscheduler(pid) >= 0)
		*unused = (struct cpus){ 0 };
}

static void subtract_scope(const struct rt_affinity *affinity, struct cpus *unused)
{
	struct rt_dict members = { 0 };

	if (affinity->config->scope != RT_SCOPE_CGROUP) {
		/* A command that is held back is not in the scope yet. */
		subtract_process(unused, affinity->config->pid);
		for (pid_t pid = 0;
		     !is_empty(unused) && (pid = rt_bpf_scope_next(affinity->bpf, pid));)
			if (pid != affinity->config->pid)
				subtract_process(unused, pid);
		return;
	}
	if (rt_members_list(&members, affinity->config, affinity->cgroup))
		*unused = (struct cpus){ 0 };
	for (uint32_t i = 0; i < members.count; i++)
		subtract_process(unused, rt_members_at(&members, i));
	rt_dict_free(&members);
}

static struct cpus cpus_with_clocks(const struct rt_clocks *clocks)
{
	struct cpus cpus = { 0 };

	for (size_t cpu = 0; cpu < rt_count(&clocks->by_cpu); cpu++)
		cpus.words[cpu / 64] |= (__u64)(clocks->by_cpu.items[cpu].fd >= 0) << cpu % 64;
	return cpus;
}

/*
 * The kernel watches every CPU before the affinities are read, so no change falls between the two.
 * A clock stops only if its CPU has been unused since the last look too, so that it keeps running
 * for brief processes that come again and again.
 */
static void look(struct rt_affinity *affinity)
{
	struct cpus unused = cpus_with_clocks(&affinity->clocks), before = unused;
	__u64 *shared = affinity->bpf->bss->unused_cpus;

	if (!affinity->listener.running) {
		subtract_scope(affinity, &unused);
		if (is_empty(&unused) || !can_listen(affinity))
			return;
		unused = before;
		memcpy(shared, &unused, sizeof(unused));
	}
	for (int i = 0; i < RT_CPU_WORDS; i++)
		before.words[i] =
			__atomic_exchange_n(&shared[i], unused.words[i], __ATOMIC_SEQ_CST);
	subtract_scope(affinity, &unused);
	for (int i = 0; i < RT_CPU_WORDS; i++)
		__atomic_fetch_and(&shared[i], unused.words[i], __ATOMIC_SEQ_CST);
	pthread_mutex_lock(&affinity->listener.lock);
	switch_clocks(affinity, &before);
	pthread_mutex_unlock(&affinity->listener.lock);
}

void rt_affinity_follow(struct rt_affinity *affinity)
{
	uint64_t now = rt_now(), cost;
	bool tried = affinity->tried;

	if (now < affinity->next_look ||
	    !bpf_program__autoload(affinity->bpf->progs.ringtrace_place))
		return;
	cost = rt_time(CLOCK_THREAD_CPUTIME_ID);
	look(affinity);
	/* What it took to start the listener will not come again. */
	cost = tried == affinity->tried ? rt_time(CLOCK_THREAD_CPUTIME_ID) - cost : 0;
	affinity->next_look = now + MAX(INTERVAL, cost * INTERVAL_PER_COST);
}

int rt_affinity_refresh(struct rt_affinity *affinity)
{
	int err;

	pthread_mutex_lock(&affinity->listener.lock);
	err = affinity->clocks.period ? rt_clocks_open(&affinity->clocks) : 0;
	pthread_mutex_unlock(&affinity->listener.lock);
	rt_affinity_follow(affinity);
	pthread_mutex_lock(&affinity->listener.lock);
	switch_clocks(affinity, &(struct cpus){ 0 });
	pthread_mutex_unlock(&affinity->listener.lock);
	return err;
}

void rt_affinity_stop(struct rt_affinity *affinity)
{
	if (affinity->tried)
		rt_perf_listener_close(&affinity->listener);
	rt_clocks_close(&affinity->clocks);
	for (int i = 0; i < RT_AFFINITY_LINKS; i++)
		bpf_link__destroy(affinity->links[i]);
	ring_buffer__free(affinity->claims);
	*affinity = (struct rt_affinity){ .next_look = UINT64_MAX };
}
