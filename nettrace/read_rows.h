/* SPDX-License-Identifier: MIT */
/* The rows of an event block, in versions 4 to 6. This is the reader's hot path. */
#pragma once

#include "nettrace/read_state.h"

#define NT_ALWAYS_INLINE static inline __attribute__((always_inline))
#define NT_ROW_REFERENCES (NT_ROW_METADATA | NT_ROW_CAPTURE | NT_ROW_THREAD | NT_ROW_STACK)

/* Before version 6, in place of NT_ROW_LABELS. */
enum nt_old_row_flag {
	NT_OLD_ROW_ACTIVITY = 16,
	NT_OLD_ROW_RELATED = 32,
};

/* The row that was taken last, and those that follow it. */
struct nt_row {
	struct nt_cursor in;
	uint64_t ticks;
	uint32_t sequence;
	uint32_t schema_id, stack_id, labels_id;
	uint64_t thread_index, capture_index;
	struct nt_read_event event;
};

/* NULL for the GUID of zeros, which means none. */
static inline const uint8_t *nt_take_activity(struct nt_cursor *in)
{
	const uint8_t *guid = in->at;
	uint64_t low = nt_take_uint(in, 8), high = nt_take_uint(in, 8);

	return (low | high) && !in->failed ? guid : NULL;
}

/* The takers return the enum nt_row_flag of what changed. */
NT_ALWAYS_INLINE unsigned nt_take_compressed_header(struct nt_row *row, bool old)
{
	struct nt_cursor in = row->in; /* a copy stays in registers */
	unsigned flags = nt_take_uint(&in, 1);

	if (flags & NT_ROW_METADATA)
		row->schema_id = nt_take_varuint(&in);
	if (flags & NT_ROW_CAPTURE) {
		row->sequence += nt_take_varuint(&in);
		row->capture_index = nt_take_varuint(&in);
		row->event.cpu = nt_take_varuint(&in);
	}
	if (flags & NT_ROW_THREAD)
		row->thread_index = nt_take_varuint(&in);
	if (flags & NT_ROW_STACK)
		row->stack_id = nt_take_varuint(&in);
	row->sequence++;
	row->ticks += nt_take_varuint(&in);
	if (old && flags & (NT_OLD_ROW_ACTIVITY | NT_OLD_ROW_RELATED)) {
		if (flags & NT_OLD_ROW_ACTIVITY)
			row->event.labels.activity = nt_take_activity(&in);
		if (flags & NT_OLD_ROW_RELATED)
			row->event.labels.related = nt_take_activity(&in);
		flags &= ~NT_ROW_LABELS;
	}
	if (flags & NT_ROW_LABELS)
		row->labels_id = nt_take_varuint(&in);
	if (flags & NT_ROW_SIZE)
		row->event.size = nt_take_varuint(&in);
	row->in.at = in.at;
	row->in.failed = in.failed;
	return flags;
}

/* The format and TraceEvent disagree on the sense of the sorted bit here, so it is not used. */
static inline unsigned nt_take_uncompressed(struct nt_row *row, bool old)
{
	struct nt_cursor in = nt_take(&row->in, nt_take_uint(&row->in, 4));

	row->schema_id = nt_take_uint(&in, 4) & INT32_MAX;
	row->sequence = nt_take_uint(&in, 4);
	row->thread_index = nt_take_uint(&in, 8);
	row->capture_index = nt_take_uint(&in, 8);
	row->event.cpu = nt_take_uint(&in, 4);
	row->stack_id = nt_take_uint(&in, 4);
	row->ticks = nt_take_uint(&in, 8);
	if (old) {
		row->event.labels.activity = nt_take_activity(&in);
		row->event.labels.related = nt_take_activity(&in);
	} else {
		row->labels_id = nt_take_uint(&in, 4);
	}
	row->event.size = nt_take_uint(&in, 4);
	row->event.payload = nt_take(&in, row->event.size).at;
	row->in.failed = in.failed;
	return NT_ROW_REFERENCES | (old ? 0 : NT_ROW_LABELS);
}

NT_ALWAYS_INLINE unsigned nt_take_row(struct nt_row *row, const struct nt_read_block *block)
{
	unsigned flags;

	if (!block->compressed)
		return nt_take_uncompressed(row, block->old);
	flags = nt_take_compressed_header(row, block->old);
	row->event.payload = nt_take(&row->in, row->event.size).at;
	return flags;
}

/*
 * A plain row differs from the one before only by less than 16,384 ticks and in its payload's
 * bytes. Returns the size of its header, or 0 for any other row. Takes no branch on the time.
 */
static inline size_t nt_plain_header(const uint8_t *at, size_t left, size_t size, uint64_t *delta)
{
	unsigned two_bytes;

	if (left < size + 3 || at[0] || at[1] & at[2] & 0x80)
		return 0;
	two_bytes = at[1] >> 7;
	*delta = (at[1] & 0x7f) | (at[2] << 7 & -two_bytes);
	return 2 + two_bytes;
}

/* Leaves the sequence number behind. */
static inline bool nt_take_plain_row(struct nt_row *row)
{
	uint64_t delta;
	size_t header = nt_plain_header(row->in.at, nt_left(&row->in), row->event.size, &delta);

	if (!header)
		return false;
	row->ticks += delta;
	row->event.payload = row->in.at + header;
	row->in.at += header + row->event.size;
	return true;
}

static inline void nt_skip_plain_rows(struct nt_row *row)
{
	const uint8_t *at = row->in.at, *end = row->in.end;
	uint64_t ticks = row->ticks, delta;
	size_t size = row->event.size, header;
	uint32_t count = 0;

	for (; (header = nt_plain_header(at, end - at, size, &delta)); count++) {
		at += header + size;
		ticks += delta;
	}
	row->in.at = at;
	row->ticks = ticks;
	row->sequence += count;
}
