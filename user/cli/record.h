/* SPDX-License-Identifier: MIT */
/* The parts of `ringtrace record`. Errors are logged, then returned. */
#pragma once

#include <signal.h>

#include "user/session/session.h"

/* record_request.c: what was asked for */

struct cli_request {
	struct ringtrace_options options;
	enum rt_scope scope;
	pid_t pid;
	char cgroup[PATH_MAX];
	char **command; /* or NULL */
};

/* Returns an exit status. */
int cli_request_parse(struct cli_request *request, int argc, char **argv);

/* record_cgroup.c */

/* Takes a folder, or a name as /proc/PID/cgroup and systemctl show it. */
int cli_cgroup_find(const char *name, char folder[PATH_MAX]);

/* record_program.c: the file that a command names */

/* Searches as execvp() will, so that a mistyped command fails before the output is touched. */
int cli_program_find(const char *name, char path[PATH_MAX]);
/* Refuses a program that @method cannot sample. Gives the library that it must load, if any. */
int cli_program_prepare(const char *name, const char *method, char preload[PATH_MAX]);

/* record_target.c: the process that is recorded */

struct cli_target {
	pid_t pid;
	int pidfd;
	int gate; /* a command waits on this before its exec, and answers with the errno */
	bool child;
	char name[NAME_MAX + 1];
};

struct cli_launch {
	char **command;
	const char *recorder; /* the hand-over address */
	sigset_t mask;	      /* the one that we were started with */
	bool stdout_taken;
};

int cli_target_attach(struct cli_target *target, pid_t pid);
/* Forks the command and holds it back. Returns an exit status, as does the next. */
int cli_target_spawn(struct cli_target *target, const struct cli_launch *launch);
/* @preload is a library for LD_PRELOAD, or empty. */
int cli_target_release(struct cli_target *target, const char *preload);
/* Returns a command's wait status, once it ends. One that is still held back never runs. */
int cli_target_close(struct cli_target *target);

/* record_status.c: what the user is told */

/* The live line, if standard error is a terminal. With @shared, a command writes there too. */
void cli_status_show(const struct ringtrace_stats *stats, uint64_t elapsed_ms, bool shared);
void cli_status_hide(void);
/* A log handler that keeps messages and the live line apart. */
void cli_status_log(int level, const char *message);
void cli_status_summary(const struct rt_session_status *status,
			const struct ringtrace_options *options, uint64_t elapsed_ms);
