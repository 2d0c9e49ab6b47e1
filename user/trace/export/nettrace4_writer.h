/* SPDX-License-Identifier: MIT */
/* Writes NetTrace version 4: one process, whose events come in time order. */
#pragma once

#include <stdio.h>

#include "nettrace/read/read.h"
#include "user/base/dict.h"

struct rt_v4_writer {
	FILE *out;
	uint64_t offset, last_point;
	bool narrow, failed;
	uint32_t schemas, sequence;
	uint64_t first_time, time;
	struct rt_dict stacks;
	uint32_t written_stacks;
	struct rt_buffer new_stacks, events, scratch;
	struct rt_v4_row {
		uint32_t schema, cpu, stack, size;
		uint64_t tid, time;
		uint8_t activity[16], related[16];
	} row; /* the open block's last */
};

struct rt_v4_process {
	uint32_t pid, cpus, sample_period;
};

void rt_v4_open(struct rt_v4_writer *writer, FILE *out, const struct nt_header *header,
		struct rt_v4_process process);
/* Ends the file. 0, or -ENOMEM if anything was left out of it. */
int rt_v4_close(struct rt_v4_writer *writer);

/* Returns the id for its events. */
uint32_t rt_v4_schema(struct rt_v4_writer *writer, const struct nt_schema *schema);
/* An event past NT_MAX_PAYLOAD is counted as lost. */
void rt_v4_event(struct rt_v4_writer *writer, uint32_t schema, uint64_t time,
		 const struct nt_read_event *event);
void rt_v4_lost(struct rt_v4_writer *writer, uint64_t time, uint64_t count);
