/* SPDX-License-Identifier: MIT */
/* The names of processes and addresses, as of the last naming event learned. */
#pragma once

#include <limits.h>

#include "nettrace/read/read.h"
#include "user/base/dict.h"
#include "user/base/frame.h"
#include "user/trace/reader/managed.h"
#include "user/trace/reader/source.h"

#define RT_NAMES_MAX_BYTES ((size_t)1 << 30)

/* The texts that it gives hold until it learns more. */
struct rt_names {
	struct rt_dict texts;
	struct rt_dict processes;   /* by pid */
	struct rt_dict mapping_ids; /* to the index of the latest mapping with that id */
	struct rt_buffer mappings;
	struct rt_managed managed;
	size_t cost;
	uint64_t changes;
};

void rt_names_init(struct rt_names *names);
void rt_names_free(struct rt_names *names);

/* Takes an event whose schema is @naming; passes over a malformed one. -E2BIG past the limit. */
int rt_names_learn(struct rt_names *names, const struct nt_read_event *event);
/*
 * .NET names most methods at the end of its trace. If @header is of such a trace, this learns them
 * by a pass of its own; a pipe is then first read to its end. Call it before the first event.
 */
int rt_names_look_ahead(struct rt_names *names, struct rt_source *source,
			const struct nt_read_header *header);

/* NULL if it has no name. */
const char *rt_names_process(const struct rt_names *names, uint64_t pid);
/* Differs whenever one of the process's names may. */
uint64_t rt_names_version(const struct rt_names *names, uint64_t pid);
void rt_names_frame(const struct rt_names *names, uint64_t pid, uint64_t address,
		    struct rt_frame *frame);
