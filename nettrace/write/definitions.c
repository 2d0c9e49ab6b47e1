// SPDX-License-Identifier: MIT
#include "nettrace/write/definitions.h"

#include "nettrace/read/read.h"
#include "nettrace/write/writer.h"
#include "user/base/dict.h"

size_t nt_begin_block(struct rt_buffer *out)
{
	rt_put_uint(out, 0, sizeof(uint32_t));
	return out->size;
}

void nt_end_block(struct rt_buffer *out, size_t begin, enum nt_block kind)
{
	uint32_t header = nt_block_header(kind, out->size - begin);

	if (!out->failed)
		memcpy(out->data + begin - sizeof(header), &header, sizeof(header));
}

struct nt_date nt_date(const struct timespec *utc)
{
	uint64_t days = utc->tv_sec / 86400, second = utc->tv_sec % 86400;
	unsigned weekday = (days + 4) % 7, year = 1970, month = 1;

	for (;;) {
		bool leap = year % 4 == 0 && (year % 100 || year % 400 == 0);
		unsigned length = month == 2 ? 28u + leap : 30 + (month + month / 8) % 2;

		if (days < length)
			break;
		days -= length;
		year += month / 12;
		month = month % 12 + 1;
	}
	return (struct nt_date){ year,		month,
				 weekday,	days + 1,
				 second / 3600, second / 60 % 60,
				 second % 60,	utc->tv_nsec / 1000000 };
}

void nt_put_header(struct rt_buffer *out, const struct nt_header *header)
{
	const uint32_t version[] = { 0, NT_FORMAT_VERSION, 0 };
	struct nt_date date = nt_date(&header->start_utc);
	size_t block;

	rt_put(out, NT_MAGIC, strlen(NT_MAGIC));
	rt_put(out, version, sizeof(version));
	block = nt_begin_block(out);
	rt_put(out, &date, sizeof(date));
	rt_put_uint(out, header->start, 8);
	rt_put_uint(out, 1000000000, 8);
	rt_put_uint(out, header->narrow ? 4 : 8, 4);
	rt_put_uint(out, header->key_count, 4);
	for (size_t i = 0; i < header->key_count; i++) {
		rt_put_string(out, header->keys[i].name);
		rt_put_string(out, header->keys[i].value);
	}
	nt_end_block(out, block, NT_BLOCK_TRACE);
}

/*
 * Left alone, TraceEvent derives a version 5 GUID from the name, and `dotnet-trace report` then
 * charges sampled time to the provider's events. Version 8 is for vendors' own schemes.
 */
static void put_guid(struct rt_buffer *out, const char *provider)
{
	uint64_t low = rt_hash(provider, strlen(provider), 1);
	uint64_t high = rt_hash(provider, strlen(provider), 2);

	rt_put_uint(out, NT_META_GUID, 1);
	rt_put_uint(out, low >> 4 | 8ull << 60, 8);
	rt_put_uint(out, (high & ~0xc0ull) | 0x80, 8);
}

static void put_fields(struct rt_buffer *out, const struct nt_field *fields, size_t count)
{
	size_t own = 0;

	while (own < count && fields[own++].type != NT_OBJECT)
		continue;
	rt_put_uint(out, own, 2);
	for (size_t i = 0; i < own; i++) {
		size_t begin = rt_begin_sized(out);

		rt_put_string(out, fields[i].name);
		rt_put_uint(out, fields[i].type, 1);
		if (fields[i].type == NT_ARRAY)
			rt_put_uint(out, fields[i].element, 1);
		if (fields[i].type == NT_OBJECT)
			put_fields(out, fields + own, count - own);
		rt_end_sized(out, begin);
	}
}

static void put_members(struct rt_buffer *out, const struct nt_read_field *object);

static void put_type(struct rt_buffer *out, const struct nt_read_field *field)
{
	/* TraceEvent 3.1.23 rejects a file with Boolean8. */
	rt_put_uint(out, field->type == NT_BOOL8 ? NT_U8 : field->type, 1);
	if (field->type == NT_OBJECT)
		put_members(out, field);
	else if (field->inner)
		put_type(out, field->inner);
	if (field->type == NT_FIXED_ARRAY)
		rt_put_uint(out, field->count, 2);
}

static void put_members(struct rt_buffer *out, const struct nt_read_field *object)
{
	rt_put_uint(out, object->count, 2);
	for (size_t i = 0; i < object->count; i++) {
		size_t begin = rt_begin_sized(out);

		rt_put_string(out, object->inner[i].name);
		put_type(out, &object->inner[i]);
		rt_end_sized(out, begin);
	}
}

void nt_put_schema(struct rt_buffer *out, const struct nt_schema *schema)
{
	size_t optional;

	rt_put_string(out, schema->provider);
	rt_put_varuint(out, schema->id);
	rt_put_string(out, schema->name);
	if (schema->payload)
		put_members(out, schema->payload);
	else
		put_fields(out, schema->fields, schema->field_count);

	optional = rt_begin_sized(out);
	rt_put(out, (uint8_t[]){ NT_META_LEVEL, schema->level, NT_META_KEYWORDS }, 3);
	rt_put_uint(out, schema->keywords, 8);
	if (schema->opcode)
		rt_put(out, (uint8_t[]){ NT_META_OPCODE, schema->opcode }, 2);
	if (schema->version)
		rt_put(out, (uint8_t[]){ NT_META_VERSION, schema->version }, 2);
	if (schema->guid) {
		rt_put_uint(out, NT_META_GUID, 1);
		rt_put(out, schema->guid, 16);
	} else if (!schema->stock) {
		put_guid(out, schema->provider);
	}
	rt_end_sized(out, optional);
}

void nt_put_thread(struct rt_buffer *out, uint32_t index, uint32_t pid, uint32_t tid,
		   const char *name)
{
	size_t row = rt_begin_sized(out);

	rt_put_varuint(out, index);
	if (pid || tid) {
		rt_put_uint(out, NT_THREAD_PID, 1);
		rt_put_varuint(out, pid);
		rt_put_uint(out, NT_THREAD_TID, 1);
		rt_put_varuint(out, tid);
	}
	if (*name) {
		rt_put_uint(out, NT_THREAD_NAME, 1);
		rt_put_string(out, name);
	}
	rt_end_sized(out, row);
}

void nt_put_stack(struct rt_buffer *out, const uint64_t *stack, size_t depth, bool narrow)
{
	rt_put_uint(out, depth * (narrow ? 4 : 8), 4);
	if (!narrow)
		rt_put(out, stack, depth * 8);
	for (size_t i = 0; narrow && i < depth; i++)
		rt_put_uint(out, stack[i], 4);
}

/* By capture threads that no writer uses, each with the largest gap that TraceEvent takes. */
static void put_gaps(struct rt_buffer *out, uint64_t time, uint64_t lost, uint64_t most,
		     const char *cause)
{
	const uint64_t first = 1ull << 32;
	uint64_t count = lost / INT32_MAX < most ? lost / INT32_MAX + 1 : most;
	size_t block = nt_begin_block(out);

	for (uint64_t i = 0; i < count; i++) {
		size_t row = rt_begin_sized(out);

		rt_put_varuint(out, first + i);
		if (cause && !i) {
			rt_put_uint(out, NT_THREAD_KEY_VALUE, 1);
			rt_put_string(out, NT_KEY_CUT);
			rt_put_varuint(out, strnlen(cause, 48));
			rt_put(out, cause, strnlen(cause, 48));
		}
		rt_end_sized(out, row);
	}
	nt_end_block(out, block, NT_BLOCK_THREAD);

	block = nt_begin_block(out);
	rt_put_uint(out, time, 8);
	rt_put_uint(out, cause ? 0 : NT_FORGET_THREADS, 4);
	rt_put_uint(out, count, 4);
	for (uint64_t i = 0; i < count; i++, lost -= INT32_MAX) {
		rt_put_varuint(out, first + i);
		rt_put_varuint(out, lost < INT32_MAX ? lost : INT32_MAX);
	}
	nt_end_block(out, block, NT_BLOCK_SEQUENCE_POINT);
}

void nt_put_loss(struct rt_buffer *out, uint64_t time, uint64_t lost)
{
	put_gaps(out, time, lost, 256, NULL);
}

size_t nt_cut_trailer(uint8_t out[NT_MAX_TRAILER], uint64_t time, uint64_t lost, const char *cause)
{
	/* What is put here fits, so this buffer is never reallocated. */
	struct rt_buffer trailer = { .data = out, .capacity = NT_MAX_TRAILER };

	put_gaps(&trailer, time, lost, 8, cause);
	rt_put_uint(&trailer, nt_block_header(NT_BLOCK_END, 0), 4);
	return trailer.size;
}
