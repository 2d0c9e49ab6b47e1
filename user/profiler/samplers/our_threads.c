// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/our_threads.h"

#include <string.h>
#include <unistd.h>

#include "user/base/system.h"
#include "user/profiler/scope/proc.h"
#include "user/profiler/timers/cpu_clock.h"

/* The program's threads bear its name, which may start as ours do. */
bool rt_is_our_thread(pid_t pid, pid_t tid)
{
	char name[RT_NAME_SIZE], program[RT_NAME_SIZE];

	rt_proc_name(pid, tid, name);
	return (!strncmp(name, "ringtrace-", 10) || !strncmp(name, "iou-wrk-", 8)) &&
	       !rt_proc_name(pid, pid, program) && strcmp(name, program) != 0;
}

static void add_if_ours(void *total, pid_t pid, pid_t tid)
{
	if (rt_is_our_thread(pid, tid))
		*(int64_t *)total += (int64_t)rt_time(rt_cpu_clock(tid, RT_THREAD_TIME));
}

int64_t rt_our_threads_time(void)
{
	int64_t total = 0;

	rt_proc_threads(getpid(), false, add_if_ours, &total);
	return total;
}
