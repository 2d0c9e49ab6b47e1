// SPDX-License-Identifier: MIT
/* Takes samples with bpf/sampler.bpf.c. */
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __clang_analyzer__
/* Declared outside a system header, or the analyzer holds that it frees nothing. */
void destroy_skeleton(struct bpf_object_skeleton *skeleton);
#define bpf_object__destroy_skeleton destroy_skeleton
#endif
#include "bpf/sampler.skel.h"
#include "user/profiler/blocked.h"
#include "user/profiler/clocks.h"
#include "user/profiler/host.h"
#include "user/profiler/kernel_tables.h"
#include "user/profiler/refusal.h"
#include "user/profiler/sampler.h"

/* The ring holds a second of samples 56 frames deep, or a flusher's period of full copies. */
#define USUAL_SAMPLE 512
#define COPY_SHARE (2 << 10)
#define MIN_RING (256 << 10)
#define MAX_RING (64 << 20)
#define MAX_RING_FOR_START (16 << 20) /* where copies come only until there are tables */
#define SWITCHES_PER_CPU (2 << 20)
#define VERIFIER_LOG (64 << 10)

enum ring {
	SAMPLES,
	COMMANDS,
	SWITCHES,
	RINGS
};

struct sampler {
	struct rt_sampler base;
	struct sampler_bpf *bpf;
	struct ring_buffer *rings[RINGS];
	struct rt_clocks clocks;
	struct rt_kernel_tables tables;
	struct rt_blocked blocked;
	bool has_tables, stopped;
	int64_t time_offset;
	struct rt_timeline *timeline; /* during a collection */
	uint64_t collection_time;     /* on the kernel's clock */
	uint64_t dropped_here, dropped_told;
};

/* libbpf has one printer for the process, and the program may use libbpf too. */
static _Atomic libbpf_print_fn_t programs_printer;
/* GCC 12's LeakSanitizer crashes on the dynamic model in a loaded library. */
static __thread bool ours __attribute__((tls_model("initial-exec")));

static int print(enum libbpf_print_level level, const char *format, va_list arguments)
{
	libbpf_print_fn_t printer = programs_printer;

	return ours || !printer ? 0 : printer(level, format, arguments);
}

static void quieten_libbpf(void)
{
	libbpf_print_fn_t before = libbpf_set_print(print);

	if (before != print)
		programs_printer = before;
	ours = true;
}

static enum rt_unwind unwinding(const struct rt_profiler_config *config)
{
	return !RT_KERNEL_UNWIND && config->unwind == RT_UNWIND_KERNEL ? RT_UNWIND_COPY
								       : config->unwind;
}

static uint32_t ring_size(uint64_t wanted)
{
	uint32_t size = MIN_RING;

	while (size < wanted && size < MAX_RING)
		size *= 2;
	return size;
}

static void size_maps(struct sampler_bpf *bpf, const struct rt_profiler_config *config)
{
	uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN), rate = cpus * config->hz;
	uint64_t samples = rate * USUAL_SAMPLE;

	if (unwinding(config) == RT_UNWIND_COPY)
		samples = 2 * rate * COPY_SHARE;
	else if (unwinding(config) == RT_UNWIND_KERNEL)
		samples = MAX(samples, MIN(rate * COPY_SHARE, MAX_RING_FOR_START));
	bpf_map__set_max_entries(bpf->maps.samples, ring_size(samples));
	bpf_map__set_max_entries(bpf->maps.switches, ring_size(cpus * SWITCHES_PER_CPU));
	bpf_map__set_autocreate(bpf->maps.switches, config->off_cpu);
	bpf_map__set_autocreate(bpf->maps.blocked, config->off_cpu);
	bpf_map__set_autocreate(bpf->maps.commands, config->scope != RT_SCOPE_SELF);
}

static bool has_descendants(const struct rt_profiler_config *config)
{
	return config->scope == RT_SCOPE_PROCESS || config->scope == RT_SCOPE_COMMAND;
}

static void configure(struct sampler_bpf *bpf, const struct rt_profiler_config *config)
{
	struct stat pids = { 0 };

	stat("/proc/self/ns/pid", &pids);
	bpf->rodata->pid_namespace = pids.st_ino;
	bpf->rodata->namespace_device = pids.st_dev;
	bpf->rodata->by_pid = config->scope == RT_SCOPE_SELF || has_descendants(config);
	bpf->rodata->by_cgroup = config->scope == RT_SCOPE_CGROUP;
	bpf->rodata->use_tables = unwinding(config) == RT_UNWIND_KERNEL;
	bpf->rodata->page_shift = __builtin_ctz(getpagesize());
	bpf->bss->held_pid = config->scope == RT_SCOPE_COMMAND ? config->pid : 0;
	bpf_program__set_autoload(bpf->progs.ringtrace_sample, config->hz);
	bpf_program__set_autoload(bpf->progs.ringtrace_switch, config->off_cpu);
	bpf_program__set_autoload(bpf->progs.ringtrace_fork, has_descendants(config));
	bpf_program__set_autoload(bpf->progs.ringtrace_exec, config->scope != RT_SCOPE_SELF);
	size_maps(bpf, config);
}

/* The verifier's log ends with its complaint and a line of statistics. */
static const char *complaint(char *log)
{
	char *end = strstr(log, "\nprocessed "), *line;

	if (end)
		*end = '\0';
	line = strrchr(log, '\n');
	return line ? line + 1 : log;
}

static int load(struct sampler *sampler, const struct rt_profiler_config *config, char *why)
{
	char log[VERIFIER_LOG] = "";
	LIBBPF_OPTS(bpf_object_open_opts, options, .kernel_log_buf = log,
		    .kernel_log_size = sizeof(log));
	int err;

	sampler->bpf = sampler_bpf__open_opts(&options);
	if (!sampler->bpf)
		return rt_refuse_step(-errno, "open the BPF program", why);
	configure(sampler->bpf, config);
	err = sampler_bpf__load(sampler->bpf);
	if (err && *log)
		return rt_refuse(
			err, why,
			"the kernel's BPF verifier refused the sampler (%.200s); it needs Linux 6.1 or later, and there this is a bug to report",
			complaint(log));
	return err ? rt_refuse_step(err, "load the BPF program", why) : 0;
}

static void choose_unwinding(struct sampler *sampler, const struct rt_profiler_config *config)
{
	static const char *const methods[] = {
		[RT_UNWIND_KERNEL] = "bpf, tables in the kernel",
		[RT_UNWIND_COPY] = "bpf, stack copies",
		[RT_UNWIND_FP] = "bpf, frame pointers",
	};
	struct sampler_bpf *bpf = sampler->bpf;
	enum rt_unwind unwind = unwinding(config);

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

	if (!rt_sampler_deliver(sampler->timeline, data, size, sampler->time_offset))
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

static int map_ring(struct sampler *sampler, enum ring ring, const struct bpf_map *map,
		    ring_buffer_sample_fn take)
{
	if (!bpf_map__autocreate(map))
		return 0;
	sampler->rings[ring] = ring_buffer__new(bpf_map__fd(map), take, sampler, NULL);
	return sampler->rings[ring] ? 0 : -errno;
}

/* From here on the kernel adds its children, and the walk finds those that it had before. */
static void add_to_scope(void *context, pid_t pid, pid_t tid)
{
	struct sampler_bpf *bpf = context;

	(void)tid;
	__atomic_fetch_or(&bpf->bss->scope[pid / 64], 1ULL << pid % 64, __ATOMIC_SEQ_CST);
}

static int set_cgroup(struct sampler_bpf *bpf, const char *path, char *why)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), zero = 0;
	int err = fd < 0 ? -errno
			 : bpf_map__update_elem(bpf->maps.cgroup, &zero, sizeof(zero), &fd,
						sizeof(fd), BPF_ANY);

	if (fd >= 0)
		close(fd);
	return err ? rt_refuse(err, why,
			       "cannot follow the cgroup %s (%s); give a folder of a cgroup2 mount",
			       path, strerrordesc_np(-err))
		   : 0;
}

static int follow(struct sampler_bpf *bpf, const struct rt_profiler_config *config, char *why)
{
	int err = sampler_bpf__attach(bpf);

	if (err)
		return rt_refuse_step(err, "attach to the scheduler's tracepoints", why);
	if (config->scope == RT_SCOPE_CGROUP)
		return set_cgroup(bpf, config->cgroup, why);
	if (config->scope == RT_SCOPE_SELF || config->scope == RT_SCOPE_PROCESS)
		err = rt_proc_threads(config->pid, has_descendants(config), add_to_scope, bpf);
	return err ? rt_refuse_step(err, "follow the process", why) : 0;
}

static int refresh(struct rt_sampler *base)
{
	struct rt_clocks *clocks = &((struct sampler *)base)->clocks;

	return clocks->period ? rt_clocks_start(clocks) : 0;
}

static int start(struct sampler *sampler, const struct rt_profiler_config *config, char *why)
{
	struct sampler_bpf *bpf = sampler->bpf;
	int err = map_ring(sampler, SAMPLES, bpf->maps.samples, take_sample);

	err = err ?: map_ring(sampler, COMMANDS, bpf->maps.commands, take_command);
	err = err ?: map_ring(sampler, SWITCHES, bpf->maps.switches, take_switch);
	if (err)
		return rt_refuse_step(err, "map the ring of samples", why);
	choose_unwinding(sampler, config);
	err = follow(bpf, config, why);
	if (err)
		return err;
	sampler->clocks.program = bpf_program__fd(bpf->progs.ringtrace_sample);
	sampler->clocks.period = config->hz ? RT_SECOND / config->hz : 0;
	err = refresh(&sampler->base);
	return err ? rt_refuse_step(err, "open a CPU's clock event", why) : 0;
}

static uint64_t collect(struct rt_sampler *base, struct rt_timeline *timeline)
{
	struct sampler *sampler = (struct sampler *)base;
	uint64_t before = sampler->dropped_told;

	sampler->timeline = timeline;
	sampler->collection_time = rt_host_time(CLOCK_MONOTONIC) - sampler->time_offset;
	for (int ring = 0; ring < RINGS; ring++)
		if (sampler->rings[ring])
			ring_buffer__consume(sampler->rings[ring]);
	if (sampler->stopped)
		rt_blocked_end_all(&sampler->blocked, timeline);
	sampler->dropped_told = __atomic_load_n(&sampler->bpf->bss->dropped, __ATOMIC_RELAXED) +
				sampler->dropped_here + sampler->blocked.lost;
	return sampler->dropped_told - before;
}

static void stop(struct rt_sampler *base)
{
	struct sampler *sampler = (struct sampler *)base;

	rt_clocks_stop(&sampler->clocks);
	if (sampler->bpf)
		sampler_bpf__detach(sampler->bpf);
	sampler->stopped = true;
}

static void close_sampler(struct rt_sampler *base)
{
	struct sampler *sampler = (struct sampler *)base;

	stop(base);
	for (int ring = 0; ring < RINGS; ring++)
		ring_buffer__free(sampler->rings[ring]);
	rt_blocked_end_all(&sampler->blocked, NULL);
	sampler_bpf__destroy(sampler->bpf);
	free(sampler);
}

static int open_sampler(struct rt_sampler **out, const struct rt_profiler_config *config,
			char why[RT_WHY_SIZE])
{
	/* Where bpf() is denied, libbpf would take the kernel for old and raise RLIMIT_MEMLOCK. */
	int err = rt_refuse_bpf(why);
	struct sampler *sampler = err ? NULL : calloc(1, sizeof(*sampler));

	if (!sampler)
		return err ?: rt_refuse_step(-ENOMEM, "start the sampler", why);
	sampler->base.ops = &rt_bpf_sampler;
	sampler->blocked.time_offset = sampler->time_offset = rt_host_time_offset();
	quieten_libbpf();
	err = load(sampler, config, why) ?: start(sampler, config, why);
	ours = false;
	if (err)
		close_sampler(&sampler->base);
	else
		*out = &sampler->base;
	return err;
}

struct rt_kernel_tables *rt_kernel_tables_of(struct rt_sampler *base)
{
	struct sampler *sampler = (struct sampler *)base;

	return base && base->ops == &rt_bpf_sampler && sampler->has_tables ? &sampler->tables
									   : NULL;
}

const struct rt_sampler_ops rt_bpf_sampler = {
	.open = open_sampler,
	.collect = collect,
	.refresh = refresh,
	.stop = stop,
	.close = close_sampler,
};
