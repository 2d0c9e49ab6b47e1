/* SPDX-License-Identifier: MIT */
/* Fits bpf/sampler.bpf.c to a configuration, and loads it. */
#pragma once

#include <bpf/libbpf.h>

#include "user/protocol/profiler.h"

#ifdef __clang_analyzer__
/* Declared outside a system header, or the analyzer holds that it frees nothing. */
void destroy_skeleton(struct bpf_object_skeleton *skeleton);
#define bpf_object__destroy_skeleton destroy_skeleton
#endif
#include "bpf/sampler.skel.h"

/* Without the walk in the kernel, asking for it gives copies. */
static inline enum rt_unwind rt_bpf_unwinding(const struct rt_profiler_config *config)
{
	return !RT_KERNEL_UNWIND && config->unwind == RT_UNWIND_KERNEL ? RT_UNWIND_COPY
								       : config->unwind;
}

/* Attaches nothing. Destroy @bpf also if this fails. */
int rt_bpf_load(struct sampler_bpf **bpf, const struct rt_profiler_config *config,
		char why[RT_WHY_SIZE]);
/* While it is on, libbpf prints nothing for this thread. */
void rt_bpf_quiet(bool on);
