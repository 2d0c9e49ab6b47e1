/* SPDX-License-Identifier: MIT */
/* Copies a trace as NetTrace version 6, for a caller that may leave rows out and add its own. */
#pragma once

#include "user/trace/export/copy.h"

struct rt_nettrace {
	struct rt_copy copy;
	FILE *out;
	struct nt_writer *writer;
	int stream;
	uint64_t events;
	struct nt_labels labels;
};

/* On -errno there is nothing to close. */
int rt_nettrace_open(struct rt_nettrace *nettrace, FILE *out,
		     const struct rt_conversion *conversion);
/* Ends the file, and returns the first error. */
int rt_nettrace_close(struct rt_nettrace *nettrace);

/* The next event as it would be written; NULL at the end, or once anything has failed. */
const struct nt_read_event *rt_nettrace_next(struct rt_nettrace *nettrace);
/* Writes that event. */
void rt_nettrace_keep(struct rt_nettrace *nettrace);
/* Writes a row of the caller's, at that event's time and on its thread. */
void rt_nettrace_add(struct rt_nettrace *nettrace, struct nt_schema schema, const void *payload,
		     size_t size);
