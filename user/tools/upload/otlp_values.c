// SPDX-License-Identifier: MIT
#include "user/tools/upload/otlp_values.h"

#include <inttypes.h>
#include <stdio.h>

#include "nettrace/read/values.h"
#include "user/trace/export/protobuf.h"

/* The event's fields, or a list or an object among them that has not ended. */
struct level {
	struct rt_buffer packed;
	enum rt_otlp_owner owner;
	const char *key;
};

struct nest {
	struct level levels[NT_READ_MAX_NESTING + 2];
	size_t depth;
};

static void put_value(struct rt_buffer *out, enum rt_otlp_owner owner, const char *key,
		      Otlp__Value *value)
{
	Otlp__Object object = OTLP__OBJECT__INIT;
	Otlp__Span span = OTLP__SPAN__INIT;
	Otlp__List list = OTLP__LIST__INIT;
	Otlp__Pair pair = OTLP__PAIR__INIT;
	Otlp__Log log = OTLP__LOG__INIT;
	const ProtobufCMessage *owners[] = { &span.base, &log.base, &object.base, &list.base };
	struct rt_buffer mended = { 0 };

	pair.key = rt_protobuf_text(&mended, key ?: "");
	list.item = pair.value = value;
	span.attribute = log.attribute = object.member = &pair;
	rt_protobuf_put(out, owners[owner]);
	out->failed |= mended.failed;
	rt_buffer_free(&mended);
}

void rt_otlp_put_text(struct rt_buffer *out, enum rt_otlp_owner owner, const char *key,
		      const char *text)
{
	Otlp__Value value = OTLP__VALUE__INIT;
	struct rt_buffer mended = { 0 };

	value.kind_case = OTLP__VALUE__KIND_TEXT;
	value.text = rt_protobuf_text(&mended, text);
	put_value(out, owner, key, &value);
	out->failed |= mended.failed;
	rt_buffer_free(&mended);
}

void rt_otlp_put_integer(struct rt_buffer *out, enum rt_otlp_owner owner, const char *key,
			 int64_t integer)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = OTLP__VALUE__KIND_INTEGER;
	value.integer = integer;
	put_value(out, owner, key, &value);
}

static void end_level(struct nest *nest)
{
	struct level *inner = &nest->levels[nest->depth--], *outer = inner - 1;
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case =
		inner->owner == RT_OTLP_LIST ? OTLP__VALUE__KIND_LIST : OTLP__VALUE__KIND_OBJECT;
	value.list = rt_otlp_bytes(&inner->packed);
	/* .NET wraps a self-describing event's fields in an object without a name. */
	if (inner->owner == outer->owner && !nest->depth)
		rt_put(&outer->packed, value.list.data, value.list.len);
	else
		put_value(&outer->packed, outer->owner, inner->key, &value);
	outer->packed.failed |= inner->packed.failed;
	rt_buffer_free(&inner->packed);
}

static void take_value(void *context, const struct nt_value *field)
{
	struct nest *nest = context;
	struct level *level = &nest->levels[nest->depth];
	Otlp__Value value = OTLP__VALUE__INIT;
	bool wrapper = !nest->depth && !*(field->name ?: "");
	char digits[24];

	switch (field->kind) {
	case NT_VALUE_LIST:
		nest->levels[++nest->depth] = (struct level){ { 0 }, RT_OTLP_LIST, field->name };
		return;
	case NT_VALUE_OBJECT:
		nest->levels[++nest->depth] = (struct level){
			{ 0 }, wrapper ? level->owner : RT_OTLP_OBJECT, field->name
		};
		return;
	case NT_VALUE_END:
		return end_level(nest);
	case NT_VALUE_TEXT:
		return rt_otlp_put_text(&level->packed, level->owner, field->name, field->text);
	case NT_VALUE_UNSIGNED:
		if (field->u > INT64_MAX) { /* OTLP has no such number */
			snprintf(digits, sizeof(digits), "%" PRIu64, field->u);
			return rt_otlp_put_text(&level->packed, level->owner, field->name, digits);
		}
		/* fall through */
	case NT_VALUE_SIGNED:
		return rt_otlp_put_integer(&level->packed, level->owner, field->name, field->i);
	case NT_VALUE_BOOL:
		value.kind_case = OTLP__VALUE__KIND_TRUTH;
		value.truth = field->u != 0;
		break;
	case NT_VALUE_F32:
	case NT_VALUE_F64:
		value.kind_case = OTLP__VALUE__KIND_REAL;
		value.real = field->f;
	}
	put_value(&level->packed, level->owner, field->name, &value);
}

void rt_otlp_put_fields(struct rt_buffer *out, enum rt_otlp_owner owner,
			const struct nt_read_event *event, struct rt_buffer *scratch)
{
	struct nest nest = { .levels[0] = { *out, owner, NULL } };

	nt_read_values(event, scratch, take_value, &nest);
	*out = nest.levels[0].packed;
}
