/* SPDX-License-Identifier: MIT */
/* Catches what a command prints, and judges it. */
#pragma once

#include "tests/fuzz/fuzz.h"

enum fuzz_form {
	FUZZ_BYTES,
	FUZZ_TRACE,
	FUZZ_TEXT,
	FUZZ_JSON
};

struct fuzz_output {
	struct fuzz_stream {
		FILE *usual;
		struct rt_buffer text;
	} results, messages;
};

void fuzz_output_begin(struct fuzz_output *output);
/* So far. */
struct fuzz_input fuzz_output_results(struct fuzz_output *output);
/* Requires text that is safe for a terminal, sound JSON, and a message if @status is a failure. */
void fuzz_output_end(struct fuzz_output *output, int status, enum fuzz_form form);
