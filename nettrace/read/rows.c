// SPDX-License-Identifier: MIT
/*
 * Decodes the rows of an event block of versions 4 to 6 into entries, and counts their gaps. This
 * is the reader's hot path: a header is taken unchecked, into the block's slack if need be.
 */
#include "nettrace/read/blocks.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define REFERENCES (NT_ROW_METADATA | NT_ROW_CAPTURE | NT_ROW_THREAD | NT_ROW_STACK)
#define GUID_SIZE 16

struct header {
	bool compressed;
	bool outside; /* of the range */
	uint16_t tally;
	uint64_t first, last;
};

/* The row that was taken last. It stays in registers as long as its address goes nowhere. */
struct row {
	const uint8_t *at; /* the next row; past the block's end if this one is malformed */
	const uint8_t *payload;
	uint64_t ticks;
	uint32_t sequence, size, cpu;
	uint32_t schema, stack, labels;
	uint64_t thread, capture;
	const uint8_t *activity, *related;
};

/* What a row's numbers stand for. */
struct meaning {
	const struct nt_read_schema *schema;
	const struct nt_thread_row *thread;
	const struct nt_read_stack *stack;
	const struct nt_label_list *list;
	struct nt_thread_row *capture;
};

/* Fails @in if it is malformed. */
static struct header take_header(const struct nt_reader *reader, struct rt_cursor *in)
{
	struct rt_cursor fields = rt_take(in, rt_take_uint(in, 2) - 2);
	struct header header = { .compressed =
					 rt_take_uint(&fields, 2) & NT_EVENT_BLOCK_COMPRESSED };

	header.first = rt_take_uint(&fields, 8);
	header.last = rt_take_uint(&fields, 8);
	if (fields.failed)
		rt_cursor_fail(in);
	header.outside = header.first && header.first <= header.last &&
			 (nt_time(reader, header.last) < reader->range.from ||
			  nt_time(reader, header.first) > reader->range.to);
	if (rt_take_uint(&fields, 2) == NT_BLOCK_TALLY_TAG)
		header.tally = rt_take_uint(&fields, 2);
	return header;
}

ALWAYS_INLINE uint64_t take_number(struct row *row)
{
	uint64_t byte = *row->at++, value;

	if (__builtin_expect(byte < 0x80, 1))
		return byte;
	value = byte & 0x7f;
	for (unsigned shift = 7; byte & 0x80 && shift < 64; shift += 7) {
		byte = *row->at++;
		value |= (byte & 0x7f) << shift;
	}
	return value;
}

/* The length of a step in time cannot be foreseen, so up to four bytes take no branch. */
ALWAYS_INLINE uint64_t take_step(struct row *row)
{
	uint32_t word, ends;

	memcpy(&word, row->at, sizeof(word));
	ends = ~word & 0x80808080;
	if (!ends)
		return take_number(row);
	row->at += (__builtin_ctz(ends) + 1u) / 8;
	word &= ends ^ (ends - 1);
	word = (word & 0x007f007f) | (word & 0x7f007f00) >> 1;
	return (word & 0x3fff) | (word >> 16) << 14;
}

/* These return the enum nt_row_flag of what changed. */
ALWAYS_INLINE unsigned take_compressed(struct row *row, bool old)
{
	unsigned flags = *row->at++;

	if (flags & NT_ROW_METADATA)
		row->schema = take_number(row);
	if (flags & NT_ROW_CAPTURE) {
		row->sequence += take_number(row);
		row->capture = take_number(row);
		row->cpu = take_number(row);
	}
	if (flags & NT_ROW_THREAD)
		row->thread = take_number(row);
	if (flags & NT_ROW_STACK)
		row->stack = take_number(row);
	row->sequence++;
	row->ticks += take_step(row);
	if (old && flags & NT_ROW_ACTIVITY) {
		row->activity = row->at;
		row->at += GUID_SIZE;
	}
	if (old && flags & NT_ROW_RELATED) {
		row->related = row->at;
		row->at += GUID_SIZE;
		flags |= NT_ROW_LABELS;
	}
	if (!old && flags & NT_ROW_LABELS)
		row->labels = take_number(row);
	if (flags & NT_ROW_SIZE)
		row->size = take_number(row);
	row->payload = row->at;
	row->at += MIN(row->size, NT_READ_MAX_BLOCK);
	return flags;
}

/* The format and TraceEvent disagree on the sense of the sorted bit here, so it is not used. */
ALWAYS_INLINE unsigned take_uncompressed(struct row *row, const uint8_t *end, bool old)
{
	struct rt_cursor rest = rt_cursor(row->at, end - row->at);
	struct rt_cursor in = rt_take(&rest, rt_take_uint(&rest, 4));

	row->schema = rt_take_uint(&in, 4) & INT32_MAX;
	row->sequence = rt_take_uint(&in, 4);
	row->thread = rt_take_uint(&in, 8);
	row->capture = rt_take_uint(&in, 8);
	row->cpu = rt_take_uint(&in, 4);
	row->stack = rt_take_uint(&in, 4);
	row->ticks = rt_take_uint(&in, 8);
	if (old) {
		row->activity = rt_take(&in, GUID_SIZE).at;
		row->related = rt_take(&in, GUID_SIZE).at;
	} else {
		row->labels = rt_take_uint(&in, 4);
	}
	row->size = rt_take_uint(&in, 4);
	row->payload = rt_take(&in, row->size).at;
	row->at = in.failed ? end + 1 : rest.at;
	return REFERENCES | NT_ROW_LABELS;
}

/* Returns their size. */
ALWAYS_INLINE size_t skip_plain_rows(struct row *row, const uint8_t *end)
{
	const uint8_t *start = row->at;

	for (; nt_is_plain(row->at) && end - row->at > (ptrdiff_t)row->size + 2; row->sequence++) {
		row->ticks += nt_plain_step(row->at);
		row->at += nt_plain_size(row->at) + row->size;
	}
	return row->at - start;
}

/* Looks up what @flags says has changed. Returns NULL, or the row's fault. */
ALWAYS_INLINE const char *resolve(struct nt_reader *reader, const struct row *row, unsigned flags,
				  struct meaning *is, bool old)
{
	if (flags & NT_ROW_LABELS &&
	    !(is->list = old ? nt_old_labels(reader, row->activity, row->related)
			     : nt_find_labels(reader, row->labels)))
		return "an event of an undefined label list";
	if (flags & (NT_ROW_METADATA | NT_ROW_LABELS)) {
		is->schema = nt_scope_find(&reader->schemas, row->schema);
		if (!old && is->list->overrides.kinds && is->schema)
			is->schema = nt_override_schema(reader, is->schema, &is->list->overrides);
		if (!is->schema)
			return "an event of an undefined schema";
	}
	if (flags & NT_ROW_THREAD && !(is->thread = nt_find_thread(reader, row->thread)))
		return "an event of an undefined thread";
	if (flags & NT_ROW_STACK &&
	    !(is->stack = row->stack ? nt_scope_find(&reader->stacks, row->stack) : &nt_no_stack))
		return "an event of an undefined stack";
	if (flags & NT_ROW_CAPTURE || !is->capture) {
		if (!(is->capture = nt_find_thread(reader, row->capture)))
			return "an event of an undefined thread";
		if (is->capture->sequence != row->sequence - 1 ||
		    is->capture->blind != reader->blind)
			nt_count_gap(reader, is->capture, row->sequence - 1, row->ticks);
	}
	return NULL;
}

/*
 * Returns NULL, or the fault of the row at @at. A block @outside the range is walked only for its
 * sequence numbers and its naming events.
 */
ALWAYS_INLINE const char *decode(struct nt_reader *reader, struct nt_read_block *block,
				 const uint8_t **at, bool compressed, bool outside, bool old)
{
	const uint8_t *end = block->data + block->size;
	struct meaning is = { .list = &nt_no_labels };
	struct row row = { .at = *at };
	int64_t latest = INT64_MAX, newest = reader->status.end;

	for (unsigned flags = REFERENCES; row.at < end; flags = 0) {
		struct nt_read_event *entry;
		const char *fault;
		int64_t time;

		*at = row.at;
		flags |=
			compressed ? take_compressed(&row, old) : take_uncompressed(&row, end, old);
		fault = row.at > end ? "a malformed event" : resolve(reader, &row, flags, &is, old);
		if (fault)
			return fault;
		time = nt_time(reader, row.ticks);
		if (flags & NT_ROW_SORTED)
			reader->horizon = time;
		is.capture->sequence = row.sequence;
		newest = MAX(newest, time);
		if (outside && !is.schema->naming)
			continue;
		entry = nt_add_entry(reader, block, time < latest);
		if (!entry)
			return NULL;
		*entry = (struct nt_read_event){ time,	   is.schema,	     &is.thread->thread,
						 is.stack, &is.list->labels, row.payload,
						 row.size, .cpu = row.cpu };
		latest = time;
		if (compressed && nt_is_plain(row.at) && reader->tick) {
			entry->plain = skip_plain_rows(&row, end);
			is.capture->sequence = row.sequence;
			latest = nt_time(reader, row.ticks);
		}
	}
	reader->scanned = row.ticks;
	reader->status.end = MAX(newest, nt_time(reader, row.ticks));
	return NULL;
}

/* Each common case gets code of its own. */
static const char *decode_block(struct nt_reader *reader, struct nt_read_block *block,
				const uint8_t **at, struct header header)
{
	bool old = nt_is_old(reader);

	if (!header.compressed || header.outside)
		return decode(reader, block, at, header.compressed, header.outside, old);
	return old ? decode(reader, block, at, true, false, true)
		   : decode(reader, block, at, true, false, false);
}

void nt_read_events(struct nt_reader *reader, struct nt_read_block *block)
{
	struct rt_cursor in = rt_cursor(block->data, block->size);
	struct header header = take_header(reader, &in);
	const uint8_t *at = in.failed ? block->data : in.at;
	const char *fault =
		in.failed ? "a malformed event block" : decode_block(reader, block, &at, header);

	if (fault && header.outside) /* nothing that was asked for is hurt */
		reader->blind++;
	else if (fault)
		nt_reader_stop(reader, NT_DAMAGED, nt_offset(block, at), "%s", fault);
}

/* A tally says that the rows have no gap after the first, and that none of them names anything. */
bool nt_skip_events(struct nt_reader *reader, struct rt_cursor in)
{
	struct header header = take_header(reader, &in);
	struct nt_thread_row *capture;
	unsigned flags = rt_take_uint(&in, 1);
	uint32_t before;

	if (!header.outside || !header.tally || !header.compressed || !(flags & NT_ROW_CAPTURE))
		return false;
	if (flags & NT_ROW_METADATA)
		rt_take_varuint(&in);
	before = rt_take_varuint(&in);
	capture = nt_scope_find(&reader->threads, rt_take_varuint(&in));
	if (in.failed || !capture)
		return false;
	nt_count_gap(reader, capture, before, header.first);
	capture->sequence = before + header.tally;
	reader->status.skipped++;
	reader->status.end = MAX(reader->status.end, nt_time(reader, header.last));
	return true;
}

void nt_read_old_schemas(struct nt_reader *reader, const struct nt_read_block *block)
{
	struct rt_cursor in = rt_cursor(block->data, block->size);
	bool compressed = take_header(reader, &in).compressed;
	struct row row = { .at = in.failed ? in.end + 1 : in.at };
	uint64_t offset = block->offset;

	while (row.at < in.end && !reader->ended) {
		offset = nt_offset(block, row.at);
		compressed ? take_compressed(&row, true) : take_uncompressed(&row, in.end, true);
		if (row.at <= in.end)
			nt_read_schema(reader, rt_cursor(row.payload, row.size), offset);
	}
	if (row.at > in.end)
		nt_reader_stop(reader, NT_DAMAGED, offset, "a malformed metadata block");
}
