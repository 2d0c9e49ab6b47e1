/* SPDX-License-Identifier: MIT */
/* The trace that a command reads: which part, and what the user is told about its state. */
#pragma once

#include "user/tools/cli/cli.h"
#include "user/trace/model/profile.h"

/* filter.c */

#define CLI_MAX_IDS 256

struct cli_time {
	enum {
		CLI_NO_TIME,
		CLI_SINCE_START,
		CLI_SINCE_FROM,
		CLI_DATE
	} kind;
	int64_t ns;
	const char *text;
};

struct cli_filter {
	struct cli_time from, to;
	uint64_t pids[CLI_MAX_IDS], tids[CLI_MAX_IDS];
	struct rt_filter rest; /* without the times, which depend on the trace */
};

#define CLI_FILTER_HELP                                                                   \
	"\n"                                                                              \
	"Several files are read as one trace. Filters:\n"                                 \
	"      --from TIME        from the start, as in 1.5, 200ms or 1m30s; or a date\n" \
	"      --to TIME          likewise, and not included; +2s counts from --from\n"   \
	"  -p, --pid PID,...      these processes\n"                                      \
	"  -t, --tid TID,...      these threads\n"                                        \
	"      --providers LIST   Name[:keywords[:level]],...; * matches anything\n"      \
	"      --no-waiting       of .NET's own samples, only those in managed code\n"    \
	"      --no-inline        an inlined function counts as the one that it is in\n"

/* For the commands that can afford to read a trace twice. */
#define CLI_SPAN_HELP                                                                     \
	"      --span NAME,...    within these spans, at any depth; * matches anything\n" \
	"      --slower-than TIME within spans that took longer, as in 50ms\n"

/* cli_next_option() that takes the filters itself. At NULL, at least one file is at @optind. */
const char *cli_filter_option(struct cli_filter *filter, int argc, char **argv, const char *help);
/* Sets the filter of @trace, whose inputs are added. It then points into @filter. */
void cli_filter_apply(const struct cli_filter *filter, struct rt_trace *trace);

/* range.c */

/* Once @typed is applied to @trace. Returns an exit status. */
int cli_range_check(const struct cli_filter *typed, const struct rt_trace *trace);
/* Once @trace is read: whether it ended before --from. cli_input_close() says so. */
bool cli_range_missed(const struct rt_trace *trace);

/* progress.c */

/* Shows how far @trace is read, if that takes long and standard error is a terminal. */
void cli_progress_show(const struct rt_trace *trace);
void cli_progress_forbid(void);

/* segments.c */

/* Tells of missing and repeated segments. Returns their share of @trace->lost. */
uint64_t cli_input_tell_segments(const struct rt_trace *trace);

/* input.c */

/* @paths ends with NULL. Returns the exit status so far; unless that is CLI_OK, nothing is open. */
int cli_input_open(struct rt_trace *trace, const struct cli_filter *filter, char *const *paths);
/* Tells of loss, a cut or damage, and returns the exit status. */
int cli_input_close(struct rt_trace *trace);
/* profile.c */

/* Reads the argument of --diff into an empty profile, which stays so if there is nothing to use. */
int cli_input_baseline(struct rt_profile *profile, const struct cli_filter *filter, char *path);

#define CLI_PROFILE_HELP                                                           \
	"      --profile PROFILE  cpu (the default): CPU samples\n"                \
	"                         off-cpu: nanoseconds spent blocked\n"            \
	"                         alloc: bytes allocated\n"                        \
	"                         live: bytes still held at the end, or at --to\n" \
	"                         exceptions: throws and rethrows\n"

/* Exits if @name, the argument of @command's --profile, is none. */
enum rt_profile_kind cli_profile_kind(const char *command, const char *name);
/* What @trace lacks if its profile is empty, and how to get it. */
const char *cli_profile_lack(const struct rt_trace *trace, const struct rt_profile *profile);
