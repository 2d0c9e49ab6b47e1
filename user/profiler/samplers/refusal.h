/* SPDX-License-Identifier: MIT */
/* Why sampling cannot start, and what to do about it. These fill @why and return -errno. */
#pragma once

#include "user/protocol/profiler.h"

/* The rate and the pid, whatever takes the samples. It comes first, and tries the filters too. */
int rt_refuse_config(const struct rt_profiler_config *config, char why[RT_WHY_SIZE]);
/* What is seen to stand in the way of BPF before a program is loaded. */
int rt_refuse_bpf(char why[RT_WHY_SIZE]);
/* After a plain perf event failed with @err. */
int rt_refuse_perf(int err, const struct rt_profiler_config *config, char why[RT_WHY_SIZE]);
/* After @step, such as "open a perf event", failed with @err. */
int rt_refuse_step(int err, const char *step, char why[RT_WHY_SIZE]);

int rt_refuse(int err, char why[RT_WHY_SIZE], const char *format, ...)
	__attribute__((format(printf, 3, 4)));
