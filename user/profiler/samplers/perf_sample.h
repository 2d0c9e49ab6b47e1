/* SPDX-License-Identifier: MIT */
/* Turns perf's sample records into ours. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

#include "bpf/sample.h"

union rt_sample_room {
	struct rt_sample sample;
	char bytes[sizeof(struct rt_sample) + sizeof(__u64[2 * RT_PART_FRAMES + 2]) +
		   sizeof(struct rt_registers) + RT_MAX_STACK_COPY];
};

/* Sets what a record holds: a @copy of the user stack, or its frame pointers' chain. */
void rt_perf_sample_ask(struct perf_event_attr *attr, bool copy);
/* Returns the sample's size. */
size_t rt_perf_sample_decode(union rt_sample_room *room, const struct perf_event_header *record,
			     const struct perf_event_attr *attr);
