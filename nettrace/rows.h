/* SPDX-License-Identifier: MIT */
/* What a writer is given: a header, schemas and events. */
#pragma once

#include <time.h>

#include "nettrace/format.h"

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
};

struct nt_field {
	const char *name;
	uint8_t type;	 /* enum nt_type; no objects, fixed arrays or locations */
	uint8_t element; /* of an NT_ARRAY */
};

struct nt_schema {
	const char *provider;
	const char *name;
	uint16_t id;
	uint8_t level;
	uint8_t opcode;
	bool stock; /* of a provider that stock tools know, whose GUID is theirs to derive */
	uint64_t keywords;
	const struct nt_field *fields;
	size_t field_count;
};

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
};
