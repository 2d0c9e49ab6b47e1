/* SPDX-License-Identifier: MIT */
/*
 * The nanoseconds that a CPU sample stands for. A file's header gives one period. A copy of files
 * with several has each in the keywords of its samples' schemas, which every version of the format
 * has room for, and which stock tools pass over.
 */
#pragma once

#include "user/trace/model/input.h"

/* .NET's, and what stock tools take a sample of no stated period for. */
#define RT_DEFAULT_PERIOD 1000000

/* Periods after which .NET has paused its sampling. On Windows a round may take 16 ms. */
#define RT_DOTNET_SLACK 20

/* 0 where it does not say. */
uint32_t rt_header_period(const struct nt_read_header *header);
/* @otherwise is its file's. */
uint32_t rt_schema_period(const struct nt_read_schema *schema, uint32_t otherwise);
/*
 * .NET sleeps for its header's period between rounds, so they are further apart, on a busy machine
 * several times. This sets @input->period to their mean distance, by a pass of its own. 0 or
 * -errno.
 */
int rt_measure_period(struct rt_input *input);
/* For a cpu event whose file does not say: its value counts milliseconds. Never 0. */
uint32_t rt_value_period(const struct nt_read_event *event);

uint64_t rt_period_as_keywords(uint32_t period);
