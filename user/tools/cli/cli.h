/* SPDX-License-Identifier: MIT */
/* What the commands share. Results go to standard output, messages to standard error. */
#pragma once

#include <getopt.h>
#include <stdint.h>
#include <string.h>

#include "user/base/numbers.h"
#include "user/trace/model/text.h"

enum {
	CLI_OK = 0,
	CLI_FAILED = 1,
	CLI_WRONG_CALL = 2,
};

/* Each takes its own name as argv[0], and returns the exit status. */
int cli_record(int argc, char **argv);
int cli_ps(int argc, char **argv);
int cli_list(int argc, char **argv);
int cli_capture(int argc, char **argv);
int cli_info(int argc, char **argv);
int cli_dump(int argc, char **argv);
int cli_report(int argc, char **argv);
int cli_convert(int argc, char **argv);
int cli_symbolize(int argc, char **argv);
int cli_top(int argc, char **argv);
int cli_snapshot(int argc, char **argv);
int cli_recover(int argc, char **argv);
int cli_collect(int argc, char **argv);
int cli_doctor(int argc, char **argv);

/* messages.c. Each prints one line, in which any text is safe. */

/* Unless @command is NULL, the line points to its help. Returns @status. */
int cli_say(int status, const char *kind, const char *command, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
#define cli_note(...) cli_say(CLI_OK, "", NULL, __VA_ARGS__)
#define cli_warn(...) cli_say(CLI_OK, "warning: ", NULL, __VA_ARGS__)
#define cli_fail(...) cli_say(CLI_FAILED, "", NULL, __VA_ARGS__)
#define cli_wrong_call(command, ...) cli_say(CLI_WRONG_CALL, "", command, __VA_ARGS__)
/* The handler of rt_log(). */
void cli_log(int level, const char *message);
/* Returns @memory, or exits if it is NULL. */
void *cli_allocated(void *memory) __attribute__((returns_nonnull));

/* Whether standard error is a terminal on which a line may be drawn and erased. */
bool cli_may_draw(void);
/* Draws such a line where a message would go. The next line or message takes its place. */
void cli_line_show(const char *line);
void cli_line_hide(void);

#define CLI_ERASE "\033[K"

/* arguments.c */

/*
 * The long name of the next option, such as "--pid", with its value in optarg; NULL at the end.
 * @help declares them, in lines that start "  -p, --pid PID", "      --json" or " --a[=VALUE]", and
 * with "[--]" in it the first operand ends them. --help prints it up to CLI_UNLISTED, and exits. A
 * wrong option is explained, and exits with CLI_WRONG_CALL.
 */
const char *cli_next_option(int argc, char **argv, const char *help);
#define CLI_UNLISTED "\f\n"
#define cli_is(option, name) (!strcmp(option, name))
/* Whether @typed is plausibly a slip for @word. */
int cli_resembles(const char *typed, const char *word);

/* capabilities.c: gives up the file's, but for those that a command which @samples needs. */
int cli_limit_capabilities(bool samples);

/* demangle.c: the rt_type_demangler. */
void cli_demangle_type(char *name);

/* text.c */

/* "1,234,567". The text holds to the end of the enclosing block. */
#define cli_count(count) cli_format_count((char[32]){ 0 }, count)
const char *cli_format_count(char text[32], uint64_t count);
/* "12.3 MB", likewise. */
#define cli_size(bytes) cli_format_size((char[32]){ 0 }, bytes)
const char *cli_format_size(char text[32], uint64_t bytes);
