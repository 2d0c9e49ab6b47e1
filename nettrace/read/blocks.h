/* SPDX-License-Identifier: MIT */
/* A block in memory, and the entries that its events wait as. */
#pragma once

#include <errno.h>
#include <sys/param.h>

#include "nettrace/read/state.h"

#define NT_BLOCK_SLACK 128 /* zeros after the data; more than a row's header can take */

/* A row, and the plain rows that follow it. */
struct nt_entry {
	uint64_t ticks;
	const struct nt_read_schema *schema;
	const struct nt_thread_row *thread;
	const struct nt_read_stack *stack;
	const struct nt_label_list *list;
	uint32_t cpu;
	uint32_t size;
	uint32_t payload; /* an offset in the block */
	uint32_t end;	  /* of the plain rows */
};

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

/* An entry that is older than the one before, or is the first, starts a run. */
static inline bool nt_add_entry(struct nt_reader *reader, struct nt_read_block *block,
				const struct nt_entry *entry, bool starts_run)
{
	struct nt_buffer *entries = &block->entries;

	if (__builtin_expect(starts_run || entries->capacity - entries->size < sizeof(*entry), 0) &&
	    !nt_prepare_entry(reader, block, starts_run))
		return false;
	__builtin_prefetch(entries->data + entries->size + 8 * sizeof(*entry), 1);
	*(struct nt_entry *)(entries->data + entries->size) = *entry;
	entries->size += sizeof(*entry);
	return true;
}
