/* SPDX-License-Identifier: MIT */
/* Secrets. These exit on a failure, and print no path, in case that is the secret itself. */
#pragma once

#define CLI_MAX_SECRET (256 << 10)

/* The file at @path, which the user gave as @name. */
const char *cli_read_secret(const char *name, const char *path, char text[CLI_MAX_SECRET]);
/*
 * From @path, which is --token-file's or NULL; or else from RINGTRACE_TOKEN, or the file that
 * RINGTRACE_TOKEN_FILE names. It is fit for a header, and holds until the next call. NULL for none.
 */
const char *cli_token(const char *path);
