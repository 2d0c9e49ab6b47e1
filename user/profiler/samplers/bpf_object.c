// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/bpf_object.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf/sample.h"
#include "user/profiler/host.h"
#include "user/profiler/libelf_thread.h"
#include "user/profiler/samplers/kernel_types.h"
#include "user/profiler/samplers/refusal.h"
#include "user/profiler/scope/members.h"

/* The ring holds a second of samples 56 frames deep, or a flusher's period of full copies. */
#define USUAL_SAMPLE 512
#define COPY_SHARE (4 << 10)
#define MIN_RING (256 << 10)
#define MAX_RING (64 << 20)
#define MAX_RING_FOR_START (8 << 20) /* where copies come only until there are tables */
#define SWITCHES_PER_CPU (2 << 20)
/* Before Linux 6.4 a log that is too long loses its end. Its pages are touched only on failure. */
#define VERIFIER_LOG (16 << 20)

/* libbpf has one printer for the process, and the program may use libbpf too. */
static _Atomic libbpf_print_fn_t programs_printer;
/* GCC 12's LeakSanitizer crashes on the dynamic model in a loaded library. */
static __thread bool ours __attribute__((tls_model("initial-exec")));

static int print(enum libbpf_print_level level, const char *format, va_list arguments)
{
	libbpf_print_fn_t printer = programs_printer;

	return ours || !printer ? 0 : printer(level, format, arguments);
}

void rt_bpf_quiet(bool on)
{
	libbpf_print_fn_t before = libbpf_set_print(print);

	if (before != print)
		programs_printer = before;
	ours = on;
}

static uint32_t ring_size(uint64_t wanted)
{
	uint32_t size = MIN_RING;

	while (size < wanted && size < MAX_RING)
		size *= 2;
	return size;
}

static uint32_t size_for_samples(const struct rt_profiler_config *config)
{
	uint64_t rate = sysconf(_SC_NPROCESSORS_ONLN) * config->hz;
	uint64_t samples = rate * USUAL_SAMPLE;

	if (rt_bpf_unwinding(config) == RT_UNWIND_COPY)
		samples = rate * COPY_SHARE;
	else if (rt_bpf_unwinding(config) == RT_UNWIND_KERNEL)
		samples = MAX(samples, MIN(rate * COPY_SHARE, MAX_RING_FOR_START));
	return ring_size(samples);
}

static void size_maps(struct sampler_bpf *bpf, const struct rt_profiler_config *config)
{
	uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);

	bpf_map__set_max_entries(bpf->maps.switches, ring_size(cpus * SWITCHES_PER_CPU));
	bpf_map__set_max_entries(bpf->maps.cpu_claims, getpagesize());
	bpf_map__set_autocreate(bpf->maps.switches, config->off_cpu);
	bpf_map__set_autocreate(bpf->maps.blocked, config->off_cpu);
	bpf_map__set_autocreate(bpf->maps.commands, config->scope != RT_SCOPE_SELF);
}

static bool has_descendants(const struct rt_profiler_config *config)
{
	return config->scope == RT_SCOPE_PROCESS || config->scope == RT_SCOPE_COMMAND;
}

/* Unlike libc's function, the system call returns the size of the kernel's mask. */
static uint32_t cpu_mask_words(void)
{
	__u64 mask[RT_CPU_WORDS];
	long size = syscall(SYS_sched_getaffinity, 0, sizeof(mask), mask);

	return size > 0 ? size / sizeof(*mask) : RT_CPU_WORDS;
}

static void configure(struct sampler_bpf *bpf, const struct rt_profiler_config *config)
{
	struct stat pids = { 0 }, cgroup = { 0 };
	bool follows_cpus = config->hz && config->scope != RT_SCOPE_ALL;

	if (config->scope == RT_SCOPE_CGROUP)
		stat(config->cgroup, &cgroup);
	stat("/proc/self/ns/pid", &pids);
	bpf->rodata->pid_namespace = pids.st_ino;
	bpf->rodata->namespace_device = pids.st_dev;
	bpf->rodata->by_pid = config->scope == RT_SCOPE_SELF || has_descendants(config);
	bpf->rodata->by_cgroup = config->scope == RT_SCOPE_CGROUP;
	bpf->rodata->cgroup_id = cgroup.st_ino;
	bpf->rodata->cpu_words = cpu_mask_words();
	bpf->rodata->limited = rt_scope_is_limited(config);
	bpf->rodata->caller_uid = getuid();
	bpf->rodata->caller_gid = getgid();
	bpf->rodata->with_idle = config->scope == RT_SCOPE_ALL && !bpf->rodata->limited;
	bpf->rodata->use_tables = rt_bpf_unwinding(config) == RT_UNWIND_KERNEL;
	bpf->rodata->page_shift = __builtin_ctz(getpagesize());
	bpf->bss->held_pid = config->scope == RT_SCOPE_COMMAND ? config->pid : 0;
	bpf_program__set_autoload(bpf->progs.ringtrace_sample, config->hz);
	bpf_program__set_autoload(bpf->progs.ringtrace_switch, config->off_cpu);
	bpf_program__set_autoload(bpf->progs.ringtrace_fork, has_descendants(config));
	bpf_program__set_autoload(bpf->progs.ringtrace_exec, config->scope != RT_SCOPE_SELF);
	bpf_program__set_autoload(bpf->progs.ringtrace_place, follows_cpus);
	bpf_program__set_autoload(bpf->progs.ringtrace_join,
				  follows_cpus && bpf->rodata->by_cgroup);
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

static int load(struct rt_bpf_loader *loader, int types, char *log)
{
	char path[64], *why = loader->why;
	/* Without a path, libbpf seeks a missing type in modules, which takes CAP_SYS_ADMIN. */
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path, .kernel_log_buf = log,
		    .kernel_log_size = VERIFIER_LOG);
	struct sampler_bpf *bpf;
	int err;

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", types);
	bpf = loader->bpf = rt_libelf_prepare() ? sampler_bpf__open_opts(&options) : NULL;
	if (!bpf)
		return rt_refuse_step(-errno, "open the BPF program", why);
	configure(bpf, loader->config);
	rt_kernel_types_prune(types, bpf_object__btf(bpf->obj));
	TEMP_FAILURE_RETRY(sem_wait(&loader->go_on));
	err = loader->samples < 0 ? loader->samples
				  : bpf_map__reuse_fd(bpf->maps.samples, loader->samples);
	err = err ?: sampler_bpf__load(bpf);
	if (err && *log)
		return rt_refuse(
			err, why,
			"the kernel's BPF verifier refused the sampler (%.200s); it needs Linux 6.1 or later, and there this is a bug to report",
			complaint(log));
	/* If libbpf's one probe for mappable arrays fails, it goes on without, and says nothing. */
	if (!err && !bpf->bss)
		return rt_refuse_step(-ENOMEM, "map the BPF program's variables", why);
	return err ? rt_refuse_step(err, "load the BPF program", why) : 0;
}

static void run(struct rt_bpf_loader *loader)
{
	char *log = calloc(1, VERIFIER_LOG);
	int types = log ? open(RT_KERNEL_BTF, O_RDONLY | O_CLOEXEC) : -1;

	rt_bpf_quiet(true);
	loader->err = types < 0 ? rt_refuse_step(-errno, "start the sampler", loader->why)
				: load(loader, types, log);
	rt_bpf_quiet(false);
	close(types);
	free(log);
}

/* A thread that left early would be taken for one of the program's that could not be followed. */
static void *run_and_stay(void *context)
{
	struct rt_bpf_loader *loader = context;

	run(loader);
	TEMP_FAILURE_RETRY(sem_wait(&loader->may_exit));
	return NULL;
}

void rt_bpf_load_begin(struct rt_bpf_loader *loader, const struct rt_profiler_config *config)
{
	/* Where bpf() is denied, libbpf would take the kernel for old and raise RLIMIT_MEMLOCK. */
	loader->samples = loader->err = rt_refuse_bpf(loader->why);
	if (loader->err)
		return;
	loader->config = config;
	sem_init(&loader->go_on, false, 0);
	sem_init(&loader->may_exit, false, 0);
	loader->running = !rt_host_thread(&loader->thread, "ringtrace-bpf", run_and_stay, loader);
	loader->samples = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "samples", 0, 0,
					 size_for_samples(config), NULL);
	sem_post(&loader->go_on);
	if (!loader->running)
		run(loader);
}

int rt_bpf_load_end(struct rt_bpf_loader *loader)
{
	if (loader->running) {
		sem_post(&loader->may_exit);
		pthread_join(loader->thread, NULL);
	}
	loader->running = false;
	return loader->err;
}
