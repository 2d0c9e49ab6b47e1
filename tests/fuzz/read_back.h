/* SPDX-License-Identifier: MIT */
/* Reads a trace from memory, down to every value, and requires what holds for any input. */
#pragma once

#include "nettrace/read/read.h"
#include "tests/fuzz/fuzz.h"

struct fuzz_reading {
	struct nt_read_status status;
	unsigned version; /* 0 if it was refused */
	uint64_t events;
	uint64_t mismatches; /* events with fields that do not account for their payload */
	uint64_t digest;     /* of all that the events hold, in their order */
};

/* Each read gives @chunk bytes at most. @range may be NULL. */
struct fuzz_reading fuzz_read(struct fuzz_input trace, size_t chunk, const struct nt_range *range);
