/* SPDX-License-Identifier: MIT */
/* A command's one output. A file is written beside its place, and takes that only once whole. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/*
 * Refuses, with a message, to replace what nobody means to: a program, a disk, a file that is being
 * written, a trace by another format, or another file by a trace. Returns an exit status.
 */
int cli_output_check(const char *path, bool is_trace);
/* A NULL @path is standard output; NAME.zst is compressed. NULL, with errno, if it fails. */
FILE *cli_output_open(const char *path);
/* False if it is written in place, as a path such as /dev/fd/3 is. */
bool cli_output_has_draft(void);
/* Without @keep, or if a write failed, an earlier file stays as it was. 0 or -errno. */
int cli_output_close(FILE *out, bool keep);
