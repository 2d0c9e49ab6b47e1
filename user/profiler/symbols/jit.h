/* SPDX-License-Identifier: MIT */
/*
 * Names generated code from perf maps and jitdump files: the process's own, and those of the
 * processes that it was forked from. The provider is rt_perf_map_provider.
 */
#pragma once

#include "user/profiler/processes/process.h"

/* At a fork, if @parent has generated code. */
void rt_jit_inherit(struct rt_process *child, struct rt_process *parent);
/* Reads what has been written by now, up to @time. Returns a number that grows with each entry. */
uint64_t rt_jit_catch_up(struct rt_process *process, uint64_t time);
/* The function at @address, unless it is known to have come after @time. */
bool rt_jit_describe(const struct rt_process *process, uint64_t address, uint64_t time,
		     struct rt_symbol *symbol, struct rt_frame *frame);
