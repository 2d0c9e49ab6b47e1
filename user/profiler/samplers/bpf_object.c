// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/bpf_object.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/profiler/libelf_thread.h"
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

static void size_maps(struct sampler_bpf *bpf, const struct rt_profiler_config *config)
{
	uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN), rate = cpus * config->hz;
	uint64_t samples = rate * USUAL_SAMPLE;

	if (rt_bpf_unwinding(config) == RT_UNWIND_COPY)
		samples = rate * COPY_SHARE;
	else if (rt_bpf_unwinding(config) == RT_UNWIND_KERNEL)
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

static int load(struct sampler_bpf **bpf, const struct rt_profiler_config *config, char *log,
		char *why)
{
	/* Without the path, libbpf seeks a missing type in modules, which takes CAP_SYS_ADMIN. */
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = "/sys/kernel/btf/vmlinux",
		    .kernel_log_buf = log, .kernel_log_size = VERIFIER_LOG);
	int err;

	*bpf = rt_libelf_prepare() ? sampler_bpf__open_opts(&options) : NULL;
	if (!*bpf)
		return rt_refuse_step(-errno, "open the BPF program", why);
	configure(*bpf, config);
	err = sampler_bpf__load(*bpf);
	if (err && *log)
		return rt_refuse(
			err, why,
			"the kernel's BPF verifier refused the sampler (%.200s); it needs Linux 6.1 or later, and there this is a bug to report",
			complaint(log));
	/* If libbpf's one probe for mappable arrays fails, it goes on without, and says nothing. */
	if (!err && !(*bpf)->bss)
		return rt_refuse_step(-ENOMEM, "map the BPF program's variables", why);
	return err ? rt_refuse_step(err, "load the BPF program", why) : 0;
}

int rt_bpf_load(struct sampler_bpf **bpf, const struct rt_profiler_config *config,
		char why[RT_WHY_SIZE])
{
	char *log = calloc(1, VERIFIER_LOG);
	int err = log ? load(bpf, config, log, why)
		      : rt_refuse_step(-ENOMEM, "start the sampler", why);

	free(log);
	return err;
}
