/* SPDX-License-Identifier: MIT */
/* Secrets. These exit on a failure, and print no path, in case that is the secret itself. */
#pragma once

#define CLI_MAX_SECRET (256 << 10)

/* The text of the file at @path, which the user gave as @name, in UTF-8. */
const char *cli_read_secret(const char *name, const char *path, char text[CLI_MAX_SECRET]);
/*
 * From @path, which is --token-file's or NULL; or else from RINGTRACE_TOKEN, or the file that
 * RINGTRACE_TOKEN_FILE names. It is fit for a header, and holds until the next call. NULL for none.
 */
const char *cli_token(const char *path);
/* Which of those three it is, by name, or NULL. */
const char *cli_token_source(const char *path);
/* Keeps the two variables from our children, and out of /proc/PID/environ. The above still work. */
void cli_token_hide(void);
