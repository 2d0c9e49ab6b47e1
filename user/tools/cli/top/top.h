/* SPDX-License-Identifier: MIT */
/* The parts of `ringtrace top`. */
#pragma once

#include "user/tools/cli/report/report.h"

/* recorder.c: `ringtrace record -p`, in a child */

struct cli_top_recorder {
	pid_t pid;
	int stream;   /* its trace */
	int messages; /* its standard error, a file */
};

/* @arguments are record's, and end with NULL. From now on, a signal that would end us stops it. */
int cli_top_start(struct cli_top_recorder *recorder, char **arguments);
void cli_top_stop(int unused); /* also their handler */
/* Prints its latest warning, and returns whether it has one. */
bool cli_top_warning(const struct cli_top_recorder *recorder, FILE *out);
/* Waits for its end, tells what it had to say, and returns its exit status. */
int cli_top_finish(struct cli_top_recorder *recorder);

/* view.c: a stretch of time, as lines of text */

struct cli_top_span {
	int64_t start, end;
	struct rt_profile profile;
	rt_vector(uint64_t) counts; /* by kind of event */
	uint64_t lost;
};

struct cli_top {
	struct rt_trace trace; /* first, for before_read() */
	struct cli_top_recorder recorder;
	int64_t interval;
	struct cli_top_span filling, last, all; /* the start of @all is shown as 0 s */
	bool screen, by_total, all_time, paused;
};

void cli_top_print(FILE *out, const struct cli_top *top, const struct cli_top_span *span,
		   int lines);

/* screen.c: the terminal */

/* False if there is none, or it is of an unknown kind. */
bool cli_screen_open(void);
void cli_screen_close(void);
int cli_screen_lines(void);
/* Shows the lines of @text that fit, and under them @footer. */
void cli_screen_draw(const char *text, const char *footer);
/* The next key or change of size, or -1 if none waits. */
int cli_screen_key(void);
