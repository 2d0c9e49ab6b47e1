// SPDX-License-Identifier: MIT
#include "user/profiler/host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/base/atomic.h"
#include "user/base/spawn.h"
#include "user/base/threads.h"
#include "user/profiler/scope/proc.h"

/* No filter is ever removed, and a forked child has them too. */
static bool perf_is_fatal, bpf_is_fatal;

void rt_host_try_filters(long tried_filters)
{
	if (tried_filters <= 0 || rt_atomic_load(&perf_is_fatal, RELAXED) ||
	    rt_seccomp_filters("/proc/thread-self/status") != tried_filters)
		return;
	if (rt_call_is_fatal(SYS_perf_event_open))
		rt_atomic_store(&perf_is_fatal, true, RELAXED);
	else if (!rt_host_bpf_is_fatal() && rt_call_is_fatal(SYS_bpf))
		rt_atomic_store(&bpf_is_fatal, true, RELAXED);
}

/* BPF is of no use without perf events. */
bool rt_host_bpf_is_fatal(void)
{
	return rt_atomic_load(&perf_is_fatal, RELAXED) || rt_atomic_load(&bpf_is_fatal, RELAXED);
}

int64_t rt_host_time_offset(void)
{
	char text[256], *at;
	int64_t seconds;

	/* The file is about our children's namespace, which after unshare() is not ours. */
	if (rt_proc_namespace("time") != rt_proc_namespace("time_for_children") ||
	    rt_read_file("/proc/self/timens_offsets", text, sizeof(text)) < 0)
		return 0;
	seconds = strtoll(text + strcspn(text, " "), &at, 10);
	return seconds * (int64_t)RT_SECOND + strtoll(at, NULL, 10);
}

int rt_host_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	int err = rt_start_thread(thread, run, argument);

	if (!err)
		pthread_setname_np(*thread, name);
	return err;
}

long rt_host_sysctl(const char *path, long usual)
{
	char text[32];

	return rt_read_file(path, text, sizeof(text)) > 0 ? strtol(text, NULL, 10) : usual;
}

int rt_host_perf_event(struct perf_event_attr attr, pid_t tid, int cpu, int cgroup)
{
	int fd;

	if (rt_atomic_load(&perf_is_fatal, RELAXED))
		return -EPERM;
	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	fd = (int)syscall(SYS_perf_event_open, &attr, cgroup < 0 ? tid : cgroup, cpu, -1,
			  PERF_FLAG_FD_CLOEXEC | (cgroup < 0 ? 0 : PERF_FLAG_PID_CGROUP));
	if (fd < 0)
		return errno == EINVAL && cpu > 0 ? -ERANGE : -errno;
	if (tid <= 0 || rt_proc_is_allowed(tid))
		return fd;
	close(fd);
	return kill(tid, 0) && errno == ESRCH ? -ESRCH : -EACCES;
}
