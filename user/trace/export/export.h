/* SPDX-License-Identifier: MIT */
/* The formats of other tools. docs/reference/exports.md says what each holds. */
#pragma once

#include "user/trace/model/format.h"

rt_format_fn rt_export_folded, rt_export_speedscope, rt_export_pprof, rt_export_chrome;
/* These two leave the profile without weight. */
rt_format_fn rt_export_nettrace, rt_export_nettrace4;

/* What a stack of a profile weighs within one span, or in none. */
struct rt_pprof_row {
	uint64_t span_id, weight, samples;
	uint32_t stack;
	uint16_t span, root; /* their names' indices + 1, or 0 */
	char trace_id[33];   /* or "" */
};

/* A weight's and its period's. CPU time has a count of samples first, and is its period's type. */
struct rt_pprof_types {
	const char *name, *unit, *period_name, *period_unit;
};

struct rt_pprof_rows {
	const struct rt_pprof_row *next, *end; /* @next is moved past those written */
	size_t max_bytes; /* before compression; the row that passes this is the last */
	int64_t delay_ns; /* from the trace's start to the date that they bear */
	struct rt_pprof_types types;
};

/* Writes a whole gzipped profile of the first of @rows. */
int rt_pprof_write_rows(FILE *out, const struct rt_profile *profile, const struct rt_trace *trace,
			struct rt_pprof_rows *rows);
