/* SPDX-License-Identifier: MIT */
/* Fits bpf/sampler.bpf.c to a configuration, and loads it. */
#pragma once

#include <bpf/libbpf.h>
#include <pthread.h>
#include <semaphore.h>

#include "bpf/interpreted.h" /* for a variable in the skeleton */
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

/* Loads the program on a thread of its own. Starts as zeros. */
struct rt_bpf_loader {
	const struct rt_profiler_config *config;
	struct sampler_bpf *bpf;
	int samples; /* the ring, which the caller makes meanwhile, or -errno */
	int err;
	char why[RT_WHY_SIZE];
	pthread_t thread;
	bool running;
	sem_t go_on, may_exit;
};

void rt_bpf_load_begin(struct rt_bpf_loader *loader, const struct rt_profiler_config *config);
/* Waits, and returns @err. Nothing is attached. Always destroy @bpf and close @samples. */
int rt_bpf_load_end(struct rt_bpf_loader *loader);
/* While it is on, libbpf prints nothing for this thread. */
void rt_bpf_quiet(bool on);
