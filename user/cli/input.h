/* SPDX-License-Identifier: MIT */
/* A trace that a command reads, and what the user is told about its state. */
#pragma once

#include "user/analysis/profile.h"

struct cli_input {
	const char *name;
	int fd;
	struct rt_trace trace;
};

/* @path may be "-". Returns the exit status so far; unless that is CLI_OK, nothing is open. */
int cli_input_open(struct cli_input *input, const char *path);
/* Tells of loss, a cut or damage, and returns the exit status. */
int cli_input_close(struct cli_input *input);

/* Adds all of an open input's samples to @profile. A failure shows when the input is closed. */
void cli_input_profile(struct cli_input *input, struct rt_profile *profile);

/* How to get samples, for a command that found none. */
#define CLI_NO_SAMPLES \
	"no CPU samples; take some with 'ringtrace record', or set RINGTRACE_SAMPLE_HZ in the program"
