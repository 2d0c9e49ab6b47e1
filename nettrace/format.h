/* SPDX-License-Identifier: MIT */
/* The vocabulary of NetTrace version 6, shared by the writer and the reader. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "user/base/buffer.h"

#define NT_MAGIC "Nettrace"
#define NT_FORMAT_VERSION 6

/* TraceEvent's limits, which are tighter than the format's. */
#define NT_MAX_PAYLOAD 65436
#define NT_MAX_ELEMENTS 32767
#define NT_MAX_FRAMES 8190
#define NT_MAX_EVENT_ID 65533 /* the two above it mean "a manifest" and "no id" */

/* A thread row with this key says that the writer could not finish; the value is the cause. */
#define NT_KEY_CUT "ringtrace.Cut"
/* A snapshot's header key: the time of its end, on the clock of its start. */
#define NT_KEY_UNTIL "ringtrace.Until"
/*
 * A live segment's header key, after a connection broke. A collector that has nothing earlier of
 * the stream changes the value in place.
 */
#define NT_KEY_EARLIER "ringtrace.Earlier"
#define NT_EARLIER_UNSURE "unsure"
#define NT_EARLIER_ABSENT "absent"

enum nt_block {
	NT_BLOCK_END = 0,
	NT_BLOCK_TRACE = 1,
	NT_BLOCK_EVENT = 2,
	NT_BLOCK_METADATA = 3,
	NT_BLOCK_SEQUENCE_POINT = 4,
	NT_BLOCK_STACK = 5,
	NT_BLOCK_THREAD = 6,
	NT_BLOCK_REMOVE_THREAD = 7,
	NT_BLOCK_LABEL_LIST = 8,
};

#define NT_EVENT_BLOCK_HEADER 20
#define NT_EVENT_BLOCK_COMPRESSED 1
/*
 * Our event blocks' headers go on with this tag and a count of rows, both u16. A count above 0 lets
 * a reader skip the block: it has one capture thread, no gap after its first row, and no names.
 */
#define NT_BLOCK_TALLY_TAG 0x7472

/* The first byte of a compressed row says what differs from the row before. */
enum nt_row_flag {
	NT_ROW_METADATA = 1,
	NT_ROW_CAPTURE = 2, /* sequence number, capture thread and CPU */
	NT_ROW_THREAD = 4,
	NT_ROW_STACK = 8,
	NT_ROW_LABELS = 16,
	NT_ROW_ACTIVITY = 16, /* before version 6, these two in place of NT_ROW_LABELS */
	NT_ROW_RELATED = 32,
	NT_ROW_SORTED = 64,
	NT_ROW_SIZE = 128,
};

enum nt_sequence_point_flag {
	NT_FORGET_THREADS = 1,
	NT_FORGET_METADATA = 2,
};

enum nt_type {
	NT_OBJECT = 1,
	NT_BOOL32 = 3,
	NT_UTF16_UNIT = 4,
	NT_I8 = 5,
	NT_U8 = 6,
	NT_I16 = 7,
	NT_U16 = 8,
	NT_I32 = 9,
	NT_U32 = 10,
	NT_I64 = 11,
	NT_U64 = 12,
	NT_F32 = 13,
	NT_F64 = 14,
	NT_DATETIME = 16,
	NT_GUID = 17,
	NT_UTF16_STRING = 18,
	NT_ARRAY = 19,
	NT_VARINT = 20,
	NT_VARUINT = 21,
	NT_FIXED_ARRAY = 22,
	NT_UTF8_UNIT = 23,
	NT_REL_LOC = 24,
	NT_DATA_LOC = 25,
	NT_BOOL8 = 26,
};

enum nt_metadata_kind {
	NT_META_OPCODE = 1,
	NT_META_KEYWORDS = 3,
	NT_META_TEMPLATE = 4,
	NT_META_DESCRIPTION = 5,
	NT_META_KEY_VALUE = 6,
	NT_META_GUID = 7,
	NT_META_LEVEL = 8,
	NT_META_VERSION = 9,
};

enum nt_opcode {
	NT_OPCODE_START = 1,
	NT_OPCODE_STOP = 2,
};

enum nt_thread_kind {
	NT_THREAD_NAME = 1,
	NT_THREAD_PID = 2,
	NT_THREAD_TID = 3,
	NT_THREAD_KEY_VALUE = 4,
};

/* TraceEvent 3.1.23 takes those up to NT_LABEL_NUMBER. The rest override their event's schema. */
enum nt_label_kind {
	NT_LABEL_ACTIVITY = 1, /* a GUID */
	NT_LABEL_RELATED = 2,  /* a GUID */
	NT_LABEL_TRACE_ID = 3, /* 16 bytes */
	NT_LABEL_SPAN_ID = 4,  /* a u64 */
	NT_LABEL_TEXT = 5,     /* two strings */
	NT_LABEL_NUMBER = 6,   /* a string and a varint */
	NT_LABEL_OPCODE = 7,
	NT_LABEL_KEYWORDS = 8,
	NT_LABEL_LEVEL = 9,
	NT_LABEL_VERSION = 10,
	NT_LABEL_LAST = 0x80, /* or-ed into a list's last */
};

/* Before version 6: the framing of objects, and what may follow a schema's fields. */
enum nt_old_tag {
	NT_TAG_NULL = 1,
	NT_TAG_BEGIN = 4,
	NT_TAG_BEGIN_PRIVATE = 5,
	NT_TAG_END = 6,
	NT_SCHEMA_TAG_OPCODE = 1,
	NT_SCHEMA_TAG_FIELDS = 2, /* a second list of fields, which may hold arrays */
};

/* Providers whose events stock tools decode by name and id, with fixed layouts. */
#define NT_PROVIDER_SAMPLES "Microsoft-DotNETCore-SampleProfiler"
#define NT_PROVIDER_SYSTEM "Universal.System"
#define NT_PROVIDER_VALUES "Universal.Events"

enum nt_system_event {
	NT_EXISTING_PROCESS = 0,
	NT_PROCESS_CREATE = 1,
	NT_PROCESS_EXIT = 2,
	NT_PROCESS_MAPPING = 3,
	NT_PROCESS_SYMBOL = 4,
	NT_PROCESS_MAPPING_METADATA = 5,
};

/* The payload of a ThreadSample. */
enum nt_sample_type {
	NT_SAMPLE_OFF_CPU = 1, /* in our traces, the marker that ends a burst */
	NT_SAMPLE_ON_CPU = 2,
};

/* The size of a value of @type, or 0 where the type alone does not tell. */
static inline size_t nt_type_size(unsigned type)
{
	static const uint8_t sizes[] = {
		[NT_BOOL32] = 4,   [NT_UTF16_UNIT] = 2, [NT_I8] = 1,	    [NT_U8] = 1,
		[NT_I16] = 2,	   [NT_U16] = 2,	[NT_I32] = 4,	    [NT_U32] = 4,
		[NT_I64] = 8,	   [NT_U64] = 8,	[NT_F32] = 4,	    [NT_F64] = 8,
		[NT_DATETIME] = 8, [NT_GUID] = 16,	[NT_UTF8_UNIT] = 1, [NT_BOOL8] = 1,
	};

	return type < sizeof(sizes) ? sizes[type] : 0;
}
