/* SPDX-License-Identifier: MIT */
/* A trace's rows as one NetTrace file of either version must hold them to mean the same. */
#pragma once

#include "user/export/export.h"

/* Sequence points this many events apart bound what a reader must keep. */
#define RT_COPY_INTERVAL 262144

struct rt_copy {
	struct rt_trace *trace;
	struct nt_header header;
	int error;

	/* Of the event just given, or of the end. */
	uint64_t lost; /* since the one before */
	uint64_t time; /* on @header's clock */
	uint32_t pid;

	struct nt_read_event event;
	struct nt_buffer keys, payload;
	struct nt_table schemas; /* by input and index */
	struct nt_table namers;	 /* by pid, the input that last named it */
	struct nt_table aliases; /* by input and pid */
	uint64_t reported;	 /* of the trace's loss */
	bool keeps_system;	 /* Universal.System rows are given */
	bool native;		 /* a row of a Universal provider has been given */
	struct rt_copy_schema *schema;
};

struct rt_copy_schema {
	uint32_t id; /* the caller's, for the schema in its output; 0 at first */
	uint8_t role;
	bool changed; /* likewise the caller's */
};

int rt_copy_open(struct rt_copy *copy, struct rt_trace *trace, bool keeps_system);
/* Returns the first error. */
int rt_copy_close(struct rt_copy *copy);

/* The next event, with @copy->schema set; NULL at the end or on an error. */
const struct nt_read_event *rt_copy_next(struct rt_copy *copy);
/* @schema as its file had it. */
struct nt_schema rt_copy_schema(const struct rt_copy *copy, const struct nt_read_schema *schema);
