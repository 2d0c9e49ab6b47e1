/* SPDX-License-Identifier: MIT */
/* A trace's rows as one NetTrace file of either version must hold them to mean the same. */
#pragma once

#include "user/trace/export/export.h"

struct rt_copy_schema {
	int id;		/* the caller's: in its output, or 0 at first */
	bool converted; /* the caller's: its payloads must be */
};

struct rt_copy {
	struct rt_trace *trace;
	const struct rt_profile *only; /* whose kind alone is kept, or NULL for all */
	struct nt_header header;
	uint32_t period; /* of samples, as the output's header gives it; or 0 */
	int error;	 /* the first, the caller's too; it ends the events */

	/* Of the event just given, or of the end. */
	uint64_t lost; /* since the one before */
	uint64_t time; /* on @header's clock */
	uint32_t pid;
	struct rt_copy_schema *schema;
	struct nt_read_event event;

	rt_vector(struct nt_key) keys;
	struct rt_buffer payload;
	rt_map(struct rt_copy_schema) schemas;	/* by input and index */
	rt_map(const struct rt_input *) namers; /* by pid, the input that last named it */
	struct rt_dict aliases;			/* by input and pid */
	bool keeps_system;			/* Universal.System and line tables are given */
	bool native;				/* a row of a Universal provider has been given */
};

int rt_copy_open(struct rt_copy *copy, const struct rt_conversion *conversion, bool keeps_system);
/* Returns the first error. */
int rt_copy_close(struct rt_copy *copy);

/* The next event, with @copy->schema set; NULL at the end or on an error. */
const struct nt_read_event *rt_copy_next(struct rt_copy *copy);
/* @schema as its file had it. That of a sample keeps its period. */
struct nt_schema rt_copy_schema(const struct rt_copy *copy, const struct nt_read_schema *schema);
