// SPDX-License-Identifier: MIT
/* Takes samples with bpf/sampler.bpf.c. */
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __clang_analyzer__
/* Declared outside a system header, or the analyzer holds that it frees nothing. */
void destroy_skeleton(struct bpf_object_skeleton *skeleton);
#define bpf_object__destroy_skeleton destroy_skeleton
#endif
#include "bpf/sampler.skel.h"
#include "user/profiler/clocks.h"
#include "user/profiler/host.h"
#include "user/profiler/refusal.h"
#include "user/profiler/sampler.h"

/* The ring holds a second of every CPU's samples, 56 frames deep, within these bounds. */
#define USUAL_SAMPLE 512
#define MIN_RING (256 << 10)
#define MAX_RING (64 << 20)
#define VERIFIER_LOG (64 << 10)

struct sampler {
	struct rt_sampler base;
	struct sampler_bpf *bpf;
	struct ring_buffer *ring;
	struct rt_clocks clocks;
	int64_t time_offset;
	struct rt_timeline *timeline; /* during a collection */
	uint64_t dropped_here, dropped_told;
	char log[VERIFIER_LOG];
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

static uint32_t ring_size(unsigned hz)
{
	uint64_t wanted = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) * hz * USUAL_SAMPLE;
	uint32_t size = MIN_RING;

	while (size < wanted && size < MAX_RING)
		size *= 2;
	return size;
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

static int load(struct sampler *sampler, const struct rt_profiler_config *config, char *log,
		char *why)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .kernel_log_buf = log,
		    .kernel_log_size = VERIFIER_LOG);
	struct sampler_bpf *bpf = sampler->bpf = sampler_bpf__open_opts(&options);
	int err;

	if (!bpf)
		return rt_refuse_step(-errno, "open the BPF program", why);
	bpf->rodata->pid_namespace = rt_proc_namespace("pid");
	bpf->bss->held_pid = config->scope == RT_SCOPE_COMMAND ? config->pid : 0;
	bpf_map__set_max_entries(bpf->maps.samples, ring_size(config->hz));
	bpf_program__set_autoload(bpf->progs.ringtrace_fork, config->scope != RT_SCOPE_SELF);
	bpf_program__set_autoload(bpf->progs.ringtrace_exec, config->scope == RT_SCOPE_COMMAND);
	err = sampler_bpf__load(bpf);
	if (err && *log)
		return rt_refuse(
			err, why,
			"the kernel's BPF verifier refused the sampler (%.200s); it needs Linux 6.1 or later, and there this is a bug to report",
			complaint(log));
	return err ? rt_refuse_step(err, "load the BPF program", why) : 0;
}

static int take_sample(void *context, void *data, size_t size)
{
	struct sampler *sampler = context;

	if (!rt_sampler_deliver(sampler->timeline, data, size, sampler->time_offset))
		sampler->dropped_here++;
	return 0;
}

/* From here on the kernel adds its children, and the walk finds those that it had before. */
static void add_to_scope(void *context, pid_t pid, pid_t tid)
{
	struct sampler_bpf *bpf = context;

	(void)tid;
	__atomic_fetch_or(&bpf->bss->scope[pid / 64], 1ULL << pid % 64, __ATOMIC_SEQ_CST);
}

static int start(struct sampler *sampler, const struct rt_profiler_config *config, char *why)
{
	struct sampler_bpf *bpf = sampler->bpf;
	int err;

	sampler->ring =
		ring_buffer__new(bpf_map__fd(bpf->maps.samples), take_sample, sampler, NULL);
	if (!sampler->ring)
		return rt_refuse_step(-errno, "map the ring of samples", why);
	err = sampler_bpf__attach(bpf);
	if (!err && config->scope != RT_SCOPE_COMMAND)
		err = rt_proc_threads(config->pid, config->scope == RT_SCOPE_PROCESS, add_to_scope,
				      bpf);
	if (err)
		return rt_refuse_step(err, "follow the process", why);
	sampler->clocks.program = bpf_program__fd(bpf->progs.ringtrace_sample);
	sampler->clocks.period = RT_SECOND / config->hz;
	err = rt_clocks_start(&sampler->clocks);
	return err ? rt_refuse_step(err, "open a CPU's clock event", why) : 0;
}

static uint64_t collect(struct rt_sampler *base, struct rt_timeline *timeline)
{
	struct sampler *sampler = (struct sampler *)base;
	uint64_t before = sampler->dropped_told;

	sampler->timeline = timeline;
	ring_buffer__consume(sampler->ring);
	sampler->dropped_told = __atomic_load_n(&sampler->bpf->bss->dropped, __ATOMIC_RELAXED) +
				sampler->dropped_here;
	return sampler->dropped_told - before;
}

static int refresh(struct rt_sampler *base)
{
	return rt_clocks_start(&((struct sampler *)base)->clocks);
}

static void stop(struct rt_sampler *base)
{
	rt_clocks_stop(&((struct sampler *)base)->clocks);
}

static void close_sampler(struct rt_sampler *base)
{
	struct sampler *sampler = (struct sampler *)base;

	stop(base);
	ring_buffer__free(sampler->ring);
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
	sampler->base = (struct rt_sampler){ &rt_bpf_sampler, "bpf, frame pointers" };
	sampler->time_offset = rt_host_time_offset();
	quieten_libbpf();
	err = load(sampler, config, sampler->log, why) ?: start(sampler, config, why);
	ours = false;
	if (err)
		close_sampler(&sampler->base);
	else
		*out = &sampler->base;
	return err;
}

const struct rt_sampler_ops rt_bpf_sampler = {
	.open = open_sampler,
	.collect = collect,
	.refresh = refresh,
	.stop = stop,
	.close = close_sampler,
};
