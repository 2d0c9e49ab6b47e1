// SPDX-License-Identifier: MIT
/* Takes samples with bpf/sampler.bpf.c. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/profiler/host.h"
#include "user/profiler/rows/rows.h"
#include "user/profiler/samplers/affinity.h"
#include "user/profiler/samplers/blocked.h"
#include "user/profiler/samplers/bpf_scope.h"
#include "user/profiler/samplers/refusal.h"
#include "user/profiler/samplers/sampler.h"
#include "user/profiler/tables/kernel.h"

struct sampler {
	struct rt_sampler base;
	struct rt_bpf_loader loader;
	struct sampler_bpf *bpf; /* once it is loaded */
	struct ring_buffer *rings;
	struct rt_affinity affinity;
	int cgroup; /* its folder, or -1 */
	struct rt_bpf_scope scope;
	struct rt_kernel_tables tables;
	struct rt_blocked blocked;
	bool has_tables;
	int64_t time_offset;
	rt_timeline *timeline;	  /* during a collection */
	uint64_t collection_time; /* on the kernel's clock */
	uint64_t stop_time;	  /* likewise, or 0 */
	uint64_t dropped_here, dropped_told;
};

static void choose_unwinding(struct sampler *sampler, const struct rt_profiler_config *config)
{
	static const char *const methods[] = {
		[RT_UNWIND_KERNEL] = "bpf, tables in the kernel",
		[RT_UNWIND_COPY] = "bpf, stack copies",
		[RT_UNWIND_FP] = "bpf, frame pointers",
	};
	struct sampler_bpf *bpf = sampler->bpf;
	enum rt_unwind unwind = rt_bpf_unwinding(config);

	sampler->tables = (struct rt_kernel_tables){
		.tables = bpf_map__fd(bpf->maps.tables),
		.binder = bpf_program__fd(bpf->progs.ringtrace_bind),
		.used = bpf->bss->table_used,
		.time_offset = sampler->time_offset,
	};
	sampler->base.method = methods[unwind];
	if (unwind != RT_UNWIND_COPY && !rt_kernel_tables_work(&sampler->tables)) {
		sampler->base.method =
			"bpf, stack copies (this kernel's memory areas are unreadable)";
		unwind = RT_UNWIND_COPY;
	}
	bpf->bss->copy_always = unwind == RT_UNWIND_COPY;
	sampler->has_tables = unwind == RT_UNWIND_KERNEL;
}

static int take_sample(void *context, void *data, size_t size)
{
	struct sampler *sampler = context;
	const struct rt_sample *sample = data;

	if (sample->kind == RT_SAMPLE_FUNCTION)
		rt_descriptions_take(&sampler->base.processes->rows->descriptions, sample->pid,
				     sample->frames, size - sizeof(*sample));
	else if (!rt_sampler_deliver(sampler->timeline, data, size, sampler->time_offset))
		sampler->dropped_here++;
	return 0;
}

static int take_command(void *context, void *data, size_t size)
{
	struct sampler *sampler = context;

	rt_timeline_add_command(sampler->timeline, data, size, sampler->time_offset);
	return 0;
}

/* Both records start with their time. A storm would never let us reach the end of the ring. */
static int take_switch(void *context, void *data, size_t size)
{
	struct sampler *sampler = context;

	if (size == sizeof(struct rt_resumption))
		rt_blocked_end(&sampler->blocked, data, sampler->timeline);
	else
		rt_blocked_begin(&sampler->blocked, data, size);
	return *(const uint64_t *)data > sampler->collection_time ? -EAGAIN : 0;
}

/* They are read after the samples and in this order, which take_switch() may cut short. */
static int map_rings(struct sampler *sampler)
{
	int commands = bpf_map__fd(sampler->bpf->maps.commands);
	int switches = bpf_map__fd(sampler->bpf->maps.switches), err = 0;

	if (bpf_map__autocreate(sampler->bpf->maps.commands))
		err = ring_buffer__add(sampler->rings, commands, take_command, sampler);
	if (!err && bpf_map__autocreate(sampler->bpf->maps.switches))
		err = ring_buffer__add(sampler->rings, switches, take_switch, sampler);
	return err;
}

static int set_cgroup(struct sampler *sampler, const char *path, char *why)
{
	int fd = sampler->cgroup = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), zero = 0;
	int err = fd < 0 ? -errno
			 : bpf_map__update_elem(sampler->bpf->maps.cgroup, &zero, sizeof(zero), &fd,
						sizeof(fd), BPF_ANY);

	return err ? rt_refuse(err, why,
			       "cannot follow the cgroup %s (%s); give a folder of a cgroup2 mount",
			       path, strerrordesc_np(-err))
		   : 0;
}

static int follow(struct sampler *sampler, const struct rt_profiler_config *config, char *why)
{
	struct sampler_bpf *bpf = sampler->scope.bpf = sampler->bpf;
	int err = sampler_bpf__attach(bpf);

	if (err)
		return rt_refuse_step(err, "attach to the scheduler's tracepoints", why);
	if (config->scope == RT_SCOPE_CGROUP)
		return set_cgroup(sampler, config->cgroup, why);
	if (config->scope == RT_SCOPE_SELF || config->scope == RT_SCOPE_PROCESS)
		err = rt_bpf_scope_add(&sampler->scope, config->pid,
				       config->scope == RT_SCOPE_PROCESS);
	return err ? rt_refuse_step(err, "follow the process", why) : 0;
}

static void locate(struct rt_sampler *base, pid_t pid, int64_t offset)
{
	struct sampler_bpf *bpf = ((struct sampler *)base)->bpf;
	const struct bpf_map *map = bpf->maps.activities;
	struct rt_activity_offsets before = { 0 }, now = { { offset } };

	bpf_map__lookup_elem(map, &pid, sizeof(pid), &before, sizeof(before), 0);
	for (size_t from = 0, to = 1; from < RT_LIBRARY_COPIES && to < RT_LIBRARY_COPIES; from++)
		if (before.of[from] != offset)
			now.of[to++] = before.of[from];
	bpf_map__update_elem(map, &pid, sizeof(pid), &now, sizeof(now), BPF_ANY);
	bpf->bss->has_activities = true;
}

static void interpret(struct rt_sampler *base, const struct rt_image *key,
		      const struct rt_python_layout *layout)
{
	struct sampler_bpf *bpf = ((struct sampler *)base)->bpf;

	bpf_map__update_elem(bpf->maps.interpreters, key, sizeof(*key), layout, sizeof(*layout),
			     BPF_ANY);
	bpf->bss->has_interpreters = true;
}

static int refresh(struct rt_sampler *base)
{
	struct sampler *sampler = (struct sampler *)base;

	rt_bpf_scope_sweep(&sampler->scope);
	return rt_affinity_refresh(&sampler->affinity);
}

static int attach(struct sampler *sampler, const struct rt_profiler_config *config, char *why)
{
	struct sampler_bpf *bpf = sampler->bpf = sampler->loader.bpf;
	int err = map_rings(sampler);

	if (err)
		return rt_refuse_step(err, "map the ring of samples", why);
	choose_unwinding(sampler, config);
	err = follow(sampler, config, why);
	if (err)
		return err;
	sampler->affinity = (struct rt_affinity){
		bpf,
		config,
		sampler->cgroup,
		.clocks = { bpf_program__fd(bpf->progs.ringtrace_sample),
			    config->hz ? RT_SECOND / config->hz : 0,
			    .with_idle = bpf->rodata->with_idle },
	};
	err = rt_affinity_refresh(&sampler->affinity);
	return err ? rt_refuse_step(err, "open a CPU's clock event", why) : 0;
}

static uint64_t collect(struct rt_sampler *base, rt_timeline *timeline)
{
	struct sampler *sampler = (struct sampler *)base;
	uint64_t before = sampler->dropped_told;

	rt_bpf_scope_repair(&sampler->scope, base->processes);
	rt_affinity_follow(&sampler->affinity);
	sampler->timeline = timeline;
	sampler->collection_time = rt_now() - sampler->time_offset;
	ring_buffer__consume(sampler->rings);
	if (sampler->stop_time)
		rt_blocked_end_all(&sampler->blocked, sampler->stop_time, timeline);
	sampler->dropped_told = __atomic_load_n(&sampler->bpf->bss->dropped, __ATOMIC_RELAXED) +
				sampler->dropped_here + sampler->blocked.lost;
	return sampler->dropped_told - before;
}

static void stop(struct rt_sampler *base)
{
	struct sampler *sampler = (struct sampler *)base;

	rt_affinity_stop(&sampler->affinity);
	/* Not after the detaching, which may be slow, and meanwhile hides who resumes. */
	sampler->stop_time = rt_now() - sampler->time_offset;
	if (sampler->bpf)
		sampler_bpf__detach(sampler->bpf);
}

static void close_sampler(struct rt_sampler *base)
{
	struct sampler *sampler = (struct sampler *)base;

	stop(base);
	ring_buffer__free(sampler->rings);
	rt_blocked_end_all(&sampler->blocked, 0, NULL);
	rt_bpf_load_end(&sampler->loader);
	sampler_bpf__destroy(sampler->loader.bpf);
	close(sampler->loader.samples);
	close(sampler->cgroup);
	free(sampler);
}

void rt_bpf_sampler_prepare(struct rt_sampler *base, const struct rt_profiler_config *config)
{
	struct sampler *sampler = (struct sampler *)base;

	sampler->cgroup = -1;
	rt_bpf_quiet(true);
	rt_bpf_load_begin(&sampler->loader, config);
	rt_bpf_quiet(false);
}

static int start(struct rt_sampler *base, const struct rt_profiler_config *config, char *why)
{
	struct sampler *sampler = (struct sampler *)base;
	int samples = sampler->loader.samples, err;

	base->blind_spots =
		"the kernel throttles high rates, skips BPF programs inside BPF map calls, and charges a thread from when it is woken, before it has the CPU";
	sampler->blocked.time_offset = sampler->time_offset = rt_host_time_offset();
	rt_bpf_quiet(true);
	/* The loader is still busy, as a rule. */
	sampler->rings = samples < 0 ? NULL : ring_buffer__new(samples, take_sample, sampler, NULL);
	err = sampler->rings ? 0 : -errno;
	if (rt_bpf_load_end(&sampler->loader))
		err = rt_refuse(sampler->loader.err, why, "%s", sampler->loader.why);
	else if (err)
		rt_refuse_step(err, "map the ring of samples", why);
	else
		err = attach(sampler, config, why);
	rt_bpf_quiet(false);
	return err;
}

struct rt_kernel_tables *rt_kernel_tables_of(struct rt_sampler *base)
{
	struct sampler *sampler = (struct sampler *)base;

	return base && base->ops == &rt_bpf_sampler && sampler->has_tables ? &sampler->tables
									   : NULL;
}

const struct rt_sampler_ops rt_bpf_sampler = {
	.size = sizeof(struct sampler),
	.start = start,
	.collect = collect,
	.locate = locate,
	.interpret = interpret,
	.refresh = refresh,
	.stop = stop,
	.close = close_sampler,
};
