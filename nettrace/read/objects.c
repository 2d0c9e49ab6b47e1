// SPDX-License-Identifier: MIT
/* Before version 6 a block is an object of FastSerialization: a type, the content, an end tag. */
#include "nettrace/read/state.h"

#define NETPERF_TRACE "Microsoft.DotNet.Runtime.EventPipeFile"
#define TRACE_SIZE 48
#define BLOCK_VERSION 2 /* the newest that we read, of every type but the trace */
#define UNKNOWN_KIND 255

struct __attribute__((packed)) type {
	uint8_t begin, null;
	uint32_t version, oldest_reader, name_size;
};

static unsigned kind_of(const char *name)
{
	static const char *const names[] = { [NT_BLOCK_TRACE] = "Trace",
					     [NT_BLOCK_EVENT] = "EventBlock",
					     [NT_BLOCK_METADATA] = "MetadataBlock",
					     [NT_BLOCK_SEQUENCE_POINT] = "SPBlock",
					     [NT_BLOCK_STACK] = "StackBlock" };

	for (unsigned kind = NT_BLOCK_TRACE; kind <= NT_BLOCK_STACK; kind++)
		if (!strcmp(name, names[kind]))
			return kind;
	return strcmp(name, NETPERF_TRACE) != 0 ? UNKNOWN_KIND : NT_BLOCK_TRACE;
}

static bool read_end_tag(struct nt_reader *reader)
{
	uint8_t tag;

	return nt_read_bytes(reader, &tag, 1) &&
	       (tag == NT_TAG_END || nt_reader_stop(reader, NT_DAMAGED, reader->status.bytes - 1,
						    "an end tag is missing"));
}

static bool read_type(struct nt_reader *reader, uint8_t tag, struct type *type, unsigned *kind)
{
	uint64_t offset = reader->status.bytes - 1;
	bool begins = tag == NT_TAG_BEGIN || tag == NT_TAG_BEGIN_PRIVATE;
	char name[64] = "";

	if (begins && !nt_read_bytes(reader, type, sizeof(*type)))
		return false;
	if (!begins || type->begin != tag || type->null != NT_TAG_NULL ||
	    type->name_size >= sizeof(name))
		return nt_reader_stop(reader, NT_DAMAGED, offset, "a malformed block header");
	if (!nt_read_bytes(reader, name, type->name_size))
		return false;
	*kind = kind_of(name);
	return read_end_tag(reader);
}

static bool take_version(struct nt_reader *reader, const struct type *type)
{
	if (reader->header.ticks_per_second) /* a second trace block is damage, in any version */
		return true;
	if (type->version < 3 || type->version >= NT_FORMAT_VERSION)
		return nt_refuse_version(reader, type->version);
	reader->header.version = reader->header.version ?: type->version;
	return true;
}

/* The content starts at a multiple of four bytes. */
static bool read_size(struct nt_reader *reader, uint32_t *size)
{
	return nt_read_bytes(reader, size, sizeof(*size)) &&
	       nt_read_bytes(reader, NULL, -reader->status.bytes % 4);
}

static void read_object(struct nt_reader *reader, uint8_t tag, uint64_t offset)
{
	uint32_t size = TRACE_SIZE;
	struct type type;
	unsigned kind = UNKNOWN_KIND;

	if (!read_type(reader, tag, &type, &kind) ||
	    !(kind == NT_BLOCK_TRACE ? take_version(reader, &type) : read_size(reader, &size)))
		return;
	if (kind != NT_BLOCK_TRACE &&
	    (kind == UNKNOWN_KIND || type.oldest_reader > BLOCK_VERSION)) {
		nt_reader_stop(reader, NT_DAMAGED, offset, "a block of an unknown type or version");
		return;
	}
	nt_read_block(reader, kind, size, offset);
	if (!reader->ended)
		read_end_tag(reader);
}

void nt_read_next_object(struct nt_reader *reader)
{
	uint64_t offset = reader->status.bytes;
	uint8_t tag;

	if (!nt_read_bytes(reader, &tag, 1))
		return;
	if (tag == NT_TAG_NULL)
		nt_read_block(reader, NT_BLOCK_END, 0, offset);
	else
		read_object(reader, tag, offset);
}
