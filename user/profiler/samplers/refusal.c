// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/base/privileges.h"
#include "user/base/proc_stat.h"
#include "user/profiler/host.h"
#include "user/profiler/samplers/kernel_types.h"
#include "user/profiler/scope/proc.h"

#define INITIAL_USER_NAMESPACE 0xeffffffd /* its inode, which is fixed */
#define MAX_HZ 100000			  /* the kernel's clock events go no faster */

int rt_refuse(int err, char why[RT_WHY_SIZE], const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(why, RT_WHY_SIZE, format, arguments);
	va_end(arguments);
	return err;
}

static int check_rate(unsigned hz, char *why)
{
	long most = rt_host_sysctl("/proc/sys/kernel/perf_event_max_sample_rate", MAX_HZ);

	if (!hz || hz > MAX_HZ)
		return rt_refuse(
			-ERANGE, why,
			"%u samples a second is outside the kernel's limit; ask for 1 to %d", hz,
			MAX_HZ);
	if (hz <= most)
		return 0;
	return rt_refuse(
		-ERANGE, why,
		"%u samples a second is above the kernel's limit of %ld; ask for fewer, or raise the sysctl kernel.perf_event_max_sample_rate",
		hz, most);
}

static int check_proc(char *why)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	    strtol(self, NULL, 10) == getpid())
		return 0;
	return rt_refuse(
		-ENOENT, why,
		"/proc is missing or belongs to another PID namespace; mount this one's, as unshare --mount-proc does");
}

static int check_pid(pid_t pid, char *why)
{
	pid_t group = pid ? (pid_t)rt_status_read(pid, "Tgid", 10).last : 0;

	if (!group)
		return rt_refuse(-ESRCH, why,
				 "process %d does not exist; give a pid that ps shows here", pid);
	if (group != pid)
		return rt_refuse(-EINVAL, why, "%d is a thread; give the pid of its process, %d",
				 pid, group);
	if (!rt_proc_is_allowed(pid))
		return rt_refuse(
			-EACCES, why,
			"process %d is another user's, set-id or not dumpable, and the capabilities of ringtrace's file serve only your own; run with sudo",
			pid);
	return 0;
}

int rt_refuse_config(const struct rt_profiler_config *config, char why[RT_WHY_SIZE])
{
	bool rateless = !config->hz && (config->passive || config->off_cpu);
	int err = rateless ? 0 : check_rate(config->hz, why);

	rt_host_try_filters(config->tried_filters);
	if (!err)
		err = check_proc(why);
	return err || (!config->pid && config->scope >= RT_SCOPE_CGROUP)
		       ? err
		       : check_pid(config->pid, why);
}

static bool is_capable(int capability)
{
	return rt_capabilities_of(0).effective & (1ull << capability | 1ull << CAP_SYS_ADMIN);
}

static int check_capabilities(char *why)
{
	bool bpf = is_capable(CAP_BPF), perfmon = is_capable(CAP_PERFMON);
	uint64_t users = rt_proc_namespace("user");
	char program[256] = "";

	if (users && users != INITIAL_USER_NAMESPACE)
		return rt_refuse(
			-EPERM, why,
			"CAP_BPF and CAP_PERFMON do not count inside a user namespace; run outside it with sudo, or in a rootful container with docker --cap-add BPF --cap-add PERFMON");
	if (bpf && perfmon)
		return 0;
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		snprintf(program, sizeof(program), "PROGRAM");
	return rt_refuse(
		-EPERM, why,
		"%s missing; run with sudo, or grant them once with 'sudo setcap cap_bpf,cap_perfmon+ep %s', or start the container with 'docker run --cap-add BPF --cap-add PERFMON'",
		bpf	  ? "of the two capabilities that sampling needs, CAP_PERFMON is"
		: perfmon ? "of the two capabilities that sampling needs, CAP_BPF is"
			  : "the capabilities CAP_BPF and CAP_PERFMON are",
		program);
}

int rt_refuse_bpf(char why[RT_WHY_SIZE])
{
	int err = check_capabilities(why);

	if (err)
		return err;
	if (rt_host_bpf_is_fatal())
		return rt_refuse_step(-EPERM, "call bpf()", why);
	/* No such command, so any other error shows that the call gets through. */
	if (syscall(SYS_bpf, UINT8_MAX, NULL, 0) &&
	    (errno == EPERM || errno == EACCES || errno == ENOSYS))
		return rt_refuse_step(-errno, "call bpf()", why);
	if (access(RT_KERNEL_BTF, R_OK))
		return rt_refuse(-ENOENT, why,
				 "the kernel's BTF is missing from " RT_KERNEL_BTF
				 "; mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF");
	return 0;
}

static const char *remedy(int err)
{
	bool denied = err == -EPERM || err == -EACCES;

	if ((denied || err == -ENOSYS) && prctl(PR_GET_SECCOMP) > 0)
		return "a seccomp filter denies it; allow bpf and perf_event_open in the container's profile or the service's SystemCallFilter";
	if (denied)
		return "check that kernel.perf_event_paranoid is at most 2 or add CAP_SYS_ADMIN, and that no security module or lockdown forbids it";
	if (err == -EMFILE)
		return "sampling needs three descriptors for each CPU, so raise ulimit -n";
	if (err == -ENOMEM || err == -EAGAIN)
		return "raise the limits on memory, locked memory (ulimit -l) and threads";
	if (err == -ESRCH)
		return "the process has exited";
	return "sampling needs Linux 6.1 or later, built with CONFIG_BPF_EVENTS";
}

int rt_refuse_step(int err, const char *step, char why[RT_WHY_SIZE])
{
	return rt_refuse(err, why, "cannot %s (%s): %s", step,
			 strerrordesc_np(-err) ?: "unknown error", remedy(err));
}

int rt_refuse_perf(int err, const struct rt_profiler_config *config, char why[RT_WHY_SIZE])
{
	const char *advice = remedy(err);

	if (err == -EACCES && rt_host_perf_paranoia() > 2)
		advice = "set the sysctl kernel.perf_event_paranoid to 2";
	else if (err == -EACCES && config->scope == RT_SCOPE_PROCESS && config->pid != getpid())
		advice =
			"they reach only your own processes, and none that is set-id or not dumpable";
	else if (err == -EMFILE)
		advice = "they need a descriptor for each thread and CPU, so raise ulimit -n";
	return rt_refuse(err, why, "plain perf events fail too (%s): %s",
			 strerrordesc_np(-err) ?: "unknown error", advice);
}
