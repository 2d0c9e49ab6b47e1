/* SPDX-License-Identifier: MIT */
/* What a writer is given: a header, schemas and events. */
#pragma once

#include <time.h>

#include "nettrace/format.h"
#include "user/base/buffer.h"

struct nt_key {
	const char *name;
	const char *value;
};

/* Times are nanoseconds of CLOCK_MONOTONIC. */
struct nt_header {
	uint64_t start;
	struct timespec start_utc;
	const struct nt_key *keys;
	size_t key_count;
	bool narrow;	  /* pointers have 32 bits */
	bool exact_times; /* else no event is as old as @start, where TraceEvent ignores samples */
};

struct nt_field {
	const char *name;
	uint8_t type;	 /* enum nt_type. An NT_OBJECT holds all the fields after it. */
	uint8_t element; /* of an NT_ARRAY */
};

struct nt_schema {
	const char *provider;
	const char *name;
	uint32_t id;
	uint8_t level;
	uint8_t opcode;
	bool stock; /* of a provider that stock tools know, whose GUID is theirs to derive */
	uint64_t keywords;
	const struct nt_field *fields;
	size_t field_count;
	const struct nt_read_field *payload; /* instead of @fields: an object, of any types */
	const uint8_t *guid;		     /* the provider's, instead of one of our making */
	uint8_t version;
	bool keep_id; /* even if another layout has it */
};

/* A label list, encoded. A zeroed one is empty. To fill it again, clear @bytes. */
struct nt_labels {
	struct rt_buffer bytes;
	size_t last; /* where the last label starts */
};

static inline void nt_labels_add(struct nt_labels *labels, enum nt_label_kind kind,
				 const void *value, size_t size)
{
	size_t at = labels->bytes.size;

	if (at && !labels->bytes.failed)
		labels->bytes.data[labels->last] &= ~NT_LABEL_LAST;
	labels->last = at;
	rt_put_uint(&labels->bytes, kind | NT_LABEL_LAST, 1);
	rt_put(&labels->bytes, value, size);
}

struct nt_event {
	uint32_t schema; /* from nt_writer_schema() */
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	uint64_t time;
	bool sorted; /* a promise that no later row of any stream is older */
	uint32_t depth;
	const uint64_t *stack; /* leaf first */
	uint32_t size;
	const void *payload;
	const struct nt_labels *labels; /* or NULL */
	uint64_t ticket;		/* instead of @labels: from nt_writer_end_labels(), or 0 */
};
