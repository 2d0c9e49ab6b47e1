/* SPDX-License-Identifier: MIT */
/*
 * The parts of `ringtrace record`, which runs a session for other processes. All run on its main
 * thread, in record.c's poll loop. Errors are logged, then returned.
 */
#pragma once

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "user/base/system.h"
#include "user/protocol/ipc/handover.h"
#include "user/protocol/options/config.h"
#include "user/session/session.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/client/client.h"
#include "user/tools/cli/record/dotnet/dotnet.h"

#define CLI_TICK_MS 250

static inline uint64_t cli_now_ms(void)
{
	return rt_now() / RT_MS;
}

/* outputs.c */

struct cli_outputs {
	struct rt_output_config all[RT_MAX_OUTPUTS];
	struct stat earlier[RT_MAX_OUTPUTS]; /* what was at each path; zeroed if nothing */
	size_t count;
};

int cli_outputs_add(struct cli_outputs *outputs, const char *name);
bool cli_outputs_have(const struct cli_outputs *outputs, const char *name);
/* Makes of each what the session can write to. */
int cli_outputs_prepare(struct cli_outputs *outputs, const struct ringtrace_options *options);
/* After a session that came to nothing: puts the earlier traces where they were. */
void cli_outputs_take_back(const struct cli_outputs *outputs);

/* request.c: what was asked for */

struct cli_scope {
	enum rt_scope kind;
	pid_t pid; /* that of -p, or of the command once there is one */
	char cgroup[PATH_MAX];
};

struct cli_request {
	struct ringtrace_options options; /* with the first output */
	struct cli_outputs outputs;
	struct cli_scope scope;
	char hooks[32];		 /* what is asked of libringtrace-hooks.so, or empty */
	char **command;		 /* or NULL */
	bool native;		 /* ask nothing of .NET's runtimes */
	bool runtime_trace;	 /* save .NET's own trace instead */
	const char *native_flag; /* one that was given, and that .NET's own trace cannot follow */
};

/* Returns an exit status. */
int cli_request_parse(struct cli_request *request, int argc, char **argv);

/* cgroup.c */

/* Takes a folder, or a name as /proc/PID/cgroup and systemctl show it. */
int cli_cgroup_find(const char *name, char folder[PATH_MAX]);

/* program.c: the file that a command names */

/* Searches as execvp() will, so that a mistyped command fails before the output is touched. */
int cli_program_find(const char *name, char path[PATH_MAX]);
/* Refuses a program that cannot be recorded so. Gives the libraries that it must load. */
int cli_program_prepare(char path[PATH_MAX], const char *method, bool hooks,
			char preload[PATH_MAX]);

/* target.c: the process that is recorded */

/* Starts as zeros, with -1 for the descriptors. */
struct cli_target {
	pid_t pid;
	int pidfd;
	int gate; /* a command waits on this before its exec, and answers with the errno */
	bool child;
	char name[NAME_MAX + 1], path[PATH_MAX]; /* the latter of a command */
};

int cli_target_attach(struct cli_target *target, pid_t pid);
/*
 * Forks the command and holds it back. It will get the signal @mask, and find us at @recorder.
 * Returns an exit status, as does the next.
 */
int cli_target_spawn(struct cli_target *target, const struct cli_request *request,
		     const struct rt_address *recorder, const sigset_t *mask);
/* @preload is a list for LD_PRELOAD, or empty. */
int cli_target_release(struct cli_target *target, const char *preload);
/* Returns a command's wait status, once it ends. One that is still held back never runs. */
int cli_target_close(struct cli_target *target);

/* death.c */

/* Of a process that has ended: the signal that killed it, 0 for none, or -1 if that is unknown. */
int cli_fatal_signal(pid_t pid, int pidfd);

/* signals.c */

/* A signal this soon after the first is the same request: timeout(1) sends to us and the group. */
#define CLI_ECHO_MS 200

/* Returns a signalfd. */
int cli_signals_catch(sigset_t *original);
/* Whether the signal that waits asks us to stop. Ctrl-Z is dealt with here. */
bool cli_signals_take(int signals, struct signalfd_siginfo *info);
/* What @command must be sent, to learn of a signal that we got; 0 if it got it too. */
int cli_signal_to_pass(const struct signalfd_siginfo *info, pid_t command);

/* discovery.c: the socket files by which programs find the handover server */

struct cli_discovery {
	int folder, listener;
	struct sockaddr_un name;
};

typedef rt_vector(struct cli_discovery) cli_discoveries;

/* Takes over the descriptor @folder. Returns a listening socket, or -1, also for a repeat. */
int cli_discovery_add(cli_discoveries *discoveries, const struct rt_address *address, int folder,
		      const struct rt_session *session);
void cli_discovery_remove(cli_discoveries *discoveries);

/* handover_server.c: where programs get their rings */

#define CLI_MAX_CALLERS 512

struct cli_handover {
	const struct cli_scope *scope;
	struct rt_session *session;
	struct rt_address for_command, for_forks; /* their secrets differ */
	struct rt_notice *notice;
	int poller;	  /* readable when there is somebody to serve */
	bool failed;	  /* some program's events are neither recorded nor counted */
	bool busy;	  /* serving one */
	int accept_error; /* of the latest try */
	int mailbox, notice_fd;
	cli_discoveries discoveries;
	int callers[CLI_MAX_CALLERS]; /* connections that have yet to ask, or 0 */
	unsigned calls;
};

/* Chooses its addresses and secrets. Call it before the others. */
int cli_handover_name(struct cli_handover *handover, const struct cli_scope *scope);
int cli_handover_open(struct cli_handover *handover, struct rt_session *session);
/* Lets programs find us in what process @pid calls @folder, if we can write there. */
void cli_handover_show(struct cli_handover *handover, pid_t pid, const char *folder);
/* Never blocks. False if nobody was there. */
bool cli_handover_serve(struct cli_handover *handover);
/* Sends rings to a program that runs already. Returns the connection; only -ECANCELED is logged. */
int cli_handover_invite(struct cli_handover *handover, const struct cli_socket *socket);
/* Tells the programs that the recording is ending. */
void cli_handover_close(struct cli_handover *handover);
/* And that nobody drains their rings any more. */
void cli_handover_leave(struct cli_handover *handover);

/* attached.c: the programs in scope that have diagnostic sockets */

struct cli_invitation {
	pid_t pid;
	int fd; /* on which its reply comes */
};

struct cli_attached {
	struct rt_dict seen; /* struct cli_socket */
	rt_vector(struct cli_invitation) invitations;
	uint64_t next_scan;
	struct cli_dotnet *dotnet; /* if the events of .NET's runtimes are asked for */
};

bool cli_scope_has(const struct cli_scope *scope, pid_t pid);
bool cli_attached_exist(const struct cli_scope *scope);
/* Invites newcomers now and then. Call it at every tick. */
void cli_attached_poll(struct cli_attached *attached, struct cli_handover *handover);
/* After cli_handover_close(): has them write their last events and let go of their rings. */
void cli_attached_dismiss(struct cli_attached *attached, const struct cli_scope *scope);

/* dotnet/own_trace.c */

/* Returns an exit status. */
int cli_dotnet_record(const struct cli_request *request, const struct cli_socket *socket,
		      int signals);

/* status.c: what the user is told */

/* The live line, if standard error is a terminal. With @shared, a command writes there too. */
void cli_status_show(const struct ringtrace_stats *stats, uint64_t elapsed_ms, bool shared);
/* Likewise for a trace that is only copied. */
void cli_status_show_copy(uint64_t bytes, uint64_t elapsed_ms, bool stopping);
void cli_status_hide(void);
void cli_status_summary(const struct rt_session_status *status, const struct cli_request *request,
			uint64_t elapsed_ms);
void cli_status_copy_summary(const struct rt_session_status *status, uint64_t elapsed_ms,
			     bool whole);
