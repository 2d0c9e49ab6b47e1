/* SPDX-License-Identifier: MIT */
/* The output of a command that makes it from a trace, and must not harm that. */
#pragma once

#include "user/trace/model/trace.h"

struct cli_result {
	const char *command;
	const char *path;   /* NULL for standard output */
	const char *other;  /* an input beside the trace's, or NULL */
	const char *binary; /* the format's name, if it is not for a terminal */
	bool is_trace;
	FILE *out;
};

/* Sets @out, unless it says why not. Returns an exit status. */
int cli_result_open(struct cli_result *result, const struct rt_trace *trace);
/* Keeps the file only if @status is CLI_OK. Returns that, or the status of its own failure. */
int cli_result_close(const struct cli_result *result, int status);
