/* SPDX-License-Identifier: MIT */
/* A block in memory. Its events wait as entries: each is a row, and the plain rows after it. */
#pragma once

#include <errno.h>
#include <sys/param.h>

#include "nettrace/read/state.h"

#define NT_BLOCK_SLACK 128 /* zeros after the data; more than a row's header can take */

/*
 * A plain row has no flags, and so differs from the one before only in its payload's bytes, and in
 * time by less than 16,384 ticks. These take no branch on the length of that step.
 */
static inline bool nt_is_plain(const uint8_t *row)
{
	return !row[0] && !(row[1] & row[2] & 0x80);
}

static inline size_t nt_plain_size(const uint8_t *header)
{
	return 2 + (header[1] >> 7);
}

static inline uint64_t nt_plain_step(const uint8_t *header)
{
	return (header[1] & 0x7fu) | (header[2] << 7 & -(header[1] >> 7));
}

/* For the caller to fill. NULL has stopped the reader. */
static inline struct nt_read_event *nt_add_entry(struct nt_reader *reader,
						 struct nt_read_block *block, bool starts_run)
{
	struct rt_buffer *entries = &block->entries.bytes;
	struct nt_read_event *entry;

	if (__builtin_expect(starts_run || entries->capacity - entries->size < sizeof(*entry), 0) &&
	    !nt_prepare_entry(reader, block, starts_run))
		return NULL;
	entry = (struct nt_read_event *)(entries->data + entries->size);
	entries->size += sizeof(*entry);
	__builtin_prefetch(entry + 8, 1);
	return entry;
}
