/* SPDX-License-Identifier: MIT */
/* A command's one output. A file is written beside its place, and takes that only once whole. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* A NULL @path is standard output. NULL, with errno, if it fails. */
FILE *cli_output_open(const char *path);
/* Without @keep, or if a write failed, an earlier file stays as it was. 0 or -errno. */
int cli_output_close(FILE *out, bool keep);
