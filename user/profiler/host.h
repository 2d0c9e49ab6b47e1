/* SPDX-License-Identifier: MIT */
/* What every part of the profiler needs from the system. */
#pragma once

#include <linux/perf_event.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "user/base/system.h"

/* What our time namespace adds to the CLOCK_MONOTONIC of BPF and perf. */
int64_t rt_host_time_offset(void);

/* The thread takes no signals. */
int rt_host_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/*
 * systemd's SystemCallFilter kills for perf_event_open() and bpf(), unless it names them. This
 * finds that out if all filters are among the @tried_filters, and the two calls then count as
 * denied.
 */
void rt_host_try_filters(long tried_filters);
bool rt_host_bpf_is_fatal(void);

/* The number in a file of /proc/sys, or @usual if it cannot be read. */
long rt_host_sysctl(const char *path, long usual);
#define rt_host_perf_paranoia() rt_host_sysctl("/proc/sys/kernel/perf_event_paranoid", 2)
/*
 * Opens a software event that is stamped with CLOCK_MONOTONIC. A CPU that is offline gives
 * -ENODEV and one past the last -ERANGE, so no list of CPUs is needed. Unless @cgroup is -1, it is
 * the descriptor of a cgroup that takes the place of @tid.
 */
int rt_host_perf_event(struct perf_event_attr attr, pid_t tid, int cpu, int cgroup);
