// SPDX-License-Identifier: MIT
/* Label lists, and the schemas that they override. */
#include <errno.h>
#include <inttypes.h>

#include "nettrace/read/state.h"

const struct nt_label_list nt_no_labels;

static const char *keep(struct nt_reader *reader, struct rt_cursor bytes)
{
	return nt_scope_text(reader, &reader->labels, bytes);
}

/* In the W3C's form. The format has a trace id as its bytes, and a span id as a number. */
static const char *take_id(struct nt_reader *reader, struct rt_cursor *in, enum nt_label_kind kind)
{
	size_t size = kind == NT_LABEL_TRACE_ID ? 32 : 16;
	char text[32];

	for (size_t at = 0; at < size; at += 16) {
		uint64_t word = rt_take_uint(in, 8);

		word = kind == NT_LABEL_TRACE_ID ? __builtin_bswap64(word) : word;
		for (size_t i = 16; i--; word >>= 4)
			text[at + i] = "0123456789abcdef"[word & 15];
	}
	return keep(reader, rt_cursor(text, size));
}

/* These gather in the reader's scratch buffer. */
static void take_other(struct nt_reader *reader, struct rt_cursor *in, enum nt_label_kind kind)
{
	struct nt_read_label label = { .key = kind == NT_LABEL_TRACE_ID ? "TraceId" : "SpanId" };
	const uint8_t *start = in->at - 1;
	uint64_t zigzag;

	if (kind == NT_LABEL_TEXT || kind == NT_LABEL_NUMBER)
		label.key = keep(reader, rt_take_string(in));
	if (kind == NT_LABEL_NUMBER) {
		zigzag = rt_take_varuint(in);
		label.number = (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
	} else {
		label.text = kind == NT_LABEL_TEXT ? keep(reader, rt_take_string(in))
						   : take_id(reader, in, kind);
	}
	label.bytes = rt_cursor(start, in->at - start);
	rt_put(&reader->scratch, &label, sizeof(label));
	if (reader->scratch.failed)
		nt_reader_fail(reader, -ENOMEM);
}

/* False for a kind that we do not know. */
static bool take_label(struct nt_reader *reader, struct rt_cursor *in, struct nt_label_list *list,
		       unsigned kind)
{
	struct nt_overrides *overrides = &list->overrides;

	switch (kind) {
	case NT_LABEL_ACTIVITY:
		list->labels.activity = rt_take(in, 16).at;
		return true;
	case NT_LABEL_RELATED:
		list->labels.related = rt_take(in, 16).at;
		return true;
	case NT_LABEL_TRACE_ID ... NT_LABEL_NUMBER:
		take_other(reader, in, kind);
		return true;
	case NT_LABEL_OPCODE:
		overrides->opcode = rt_take_uint(in, 1);
		break;
	case NT_LABEL_KEYWORDS:
		overrides->keywords = rt_take_uint(in, 8);
		break;
	case NT_LABEL_LEVEL:
		overrides->level = rt_take_uint(in, 1);
		break;
	case NT_LABEL_VERSION:
		overrides->version = rt_take_uint(in, 1);
		break;
	default:
		return false;
	}
	overrides->kinds |= 1u << kind;
	return true;
}

/* False if it has a label of a later version, whose size we cannot know. */
static bool take_list(struct nt_reader *reader, struct rt_cursor *in, struct nt_label_list *list)
{
	struct rt_buffer *others = &reader->scratch;
	struct nt_read_labels *labels = &list->labels;
	unsigned kind;
	bool known;

	rt_buffer_clear(others);
	do {
		kind = rt_take_uint(in, 1);
		known = take_label(reader, in, list, kind & ~NT_LABEL_LAST);
	} while (known && !(kind & NT_LABEL_LAST) && !reader->ended);
	labels->count = others->size / sizeof(*labels->others);
	if (labels->count)
		labels->others = (const void *)keep(reader, rt_cursor(others->data, others->size));
	return known;
}

/* The lists point into a copy of the block. Those that an unknown label hides are empty. */
void nt_read_labels(struct nt_reader *reader, const struct nt_read_block *block)
{
	const char *kept = keep(reader, rt_cursor(block->data, block->size));
	struct rt_cursor in = rt_cursor(kept ?: "", kept ? block->size : 0);
	uint64_t first = rt_take_uint(&in, 4), count = rt_take_uint(&in, 4);
	uint64_t offset = block->offset;
	bool legible = true;

	if (count > rt_cursor_left(&in))
		rt_cursor_fail(&in);
	for (uint64_t id = first; id < first + count && !in.failed && !reader->ended; id++) {
		struct nt_label_list *list = nt_scope_alloc(reader, &reader->labels, sizeof(*list));

		offset = block->offset + block->size - rt_cursor_left(&in);
		if (nt_scope_find(&reader->labels, id))
			nt_reader_stop(reader, NT_DAMAGED, offset,
				       "label list %" PRIu64 " is defined twice", id);
		else if (nt_scope_define(reader, &reader->labels, id, list) && legible)
			legible = take_list(reader, &in, list);
	}
	if (in.failed)
		nt_reader_stop(reader, NT_DAMAGED, offset, "a malformed label list");
}

static bool is_set(const uint8_t *guid)
{
	return guid && memcmp(guid, (uint8_t[16]){ 0 }, 16) != 0;
}

const struct nt_label_list *nt_old_labels(struct nt_reader *reader, const uint8_t *activity,
					  const uint8_t *related)
{
	struct nt_label_list *list;

	if (!is_set(activity) && !is_set(related))
		return &nt_no_labels;
	/* The GUIDs stay in their block, which outlives its events. */
	list = nt_scope_alloc(reader, &reader->labels, sizeof(*list));
	if (list) {
		list->labels.activity = is_set(activity) ? activity : NULL;
		list->labels.related = is_set(related) ? related : NULL;
	}
	return list;
}

const struct nt_read_schema *nt_override_schema(struct nt_reader *reader,
						const struct nt_read_schema *schema,
						const struct nt_overrides *overrides)
{
	struct {
		uint64_t index;
		struct nt_overrides overrides;
	} key = { schema->index, *overrides };
	void **slot = nt_scope_slot(reader, &reader->variants, &key, sizeof(key));
	struct nt_read_schema *variant;

	if (!slot || *slot)
		return slot ? *slot : NULL;
	variant = nt_scope_alloc(reader, &reader->variants, sizeof(*variant));
	if (!variant)
		return NULL;
	*variant = *schema;
	variant->index = reader->schema_count++;
	if (overrides->kinds & 1 << NT_LABEL_OPCODE)
		variant->opcode = overrides->opcode;
	if (overrides->kinds & 1 << NT_LABEL_KEYWORDS)
		variant->keywords = overrides->keywords;
	if (overrides->kinds & 1 << NT_LABEL_LEVEL)
		variant->level = overrides->level;
	if (overrides->kinds & 1 << NT_LABEL_VERSION)
		variant->version = overrides->version;
	return *slot = variant;
}
