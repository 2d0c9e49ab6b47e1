/* SPDX-License-Identifier: MIT */
/* The formats of other tools. docs/exports.md says what each holds. */
#pragma once

#include "user/analysis/format.h"

rt_format_fn rt_export_folded, rt_export_speedscope, rt_export_pprof, rt_export_chrome;
/* These two leave the profile without weight. */
rt_format_fn rt_export_nettrace, rt_export_nettrace4;

/*
 * Writes a whole gzipped profile of the stacks from *@next_stack on, and moves that past them. It
 * ends at @max_stacks, or with the stack that takes it past @max_bytes before compression.
 */
int rt_pprof_write_part(FILE *out, const struct rt_profile *profile, const struct rt_trace *trace,
			uint32_t *next_stack, size_t max_stacks, size_t max_bytes);
