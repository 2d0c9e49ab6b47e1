/* SPDX-License-Identifier: MIT */
/*
 * The nanoseconds that a CPU sample stands for. A file's header gives one period. A copy of files
 * with several has each in the keywords of its samples' schemas, which every version of the format
 * has room for, and which stock tools pass over.
 */
#pragma once

#include "nettrace/read/read.h"

/* .NET's, and what stock tools take a sample of no stated period for. */
#define RT_DEFAULT_PERIOD 1000000

/* These two return 0 where the file does not say. */
uint32_t rt_header_period(const struct nt_read_header *header);
uint32_t rt_schema_period(const struct nt_read_schema *schema, const struct nt_read_header *header);
/* For a cpu event whose file does not say: its value counts milliseconds. Never 0. */
uint32_t rt_value_period(const struct nt_read_event *event);

uint64_t rt_period_as_keywords(uint32_t period);
