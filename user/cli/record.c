// SPDX-License-Identifier: MIT
/* `ringtrace record`: runs a session around a process, until it exits or the user has enough. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "user/cli/cli.h"
#include "user/cli/record.h"
#include "user/session/handover.h"
#include "user/session/log.h"

#define TICK_MS 250
/* How long a command that was told to stop is still recorded. */
#define GRACE_MS 10000
/* A signal this soon after the first is the same request: timeout(1) sends to us, then the group.
 */
#define ECHO_MS 200

struct recorder {
	struct cli_request request;
	struct cli_target target;
	struct rt_session *session; /* NULL once the trace is finished */
	struct rt_session_status status;
	struct stat earlier; /* what was at the output's path; zeroed if nothing */
	int listener;
	int signals;
	uint64_t started;
	uint64_t asked_to_stop; /* when, or 0 */
	bool timed_out;
	bool exited;
};

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ull + now.tv_nsec / 1000000;
}

/* Keeps our files off closed standard descriptors, which stay closed for the command. */
static void fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static bool is_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* By the mask alone, so that the command inherits every disposition as it was. */
static int catch_signals(struct recorder *recorder, sigset_t *original)
{
	static const int unless_ignored[] = { SIGHUP, SIGQUIT, SIGTSTP };
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	for (size_t i = 0; i < sizeof(unless_ignored) / sizeof(*unless_ignored); i++)
		if (!is_ignored(unless_ignored[i]))
			sigaddset(&set, unless_ignored[i]);
	recorder->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (recorder->signals < 0)
		return rt_fail(-EIO, "cannot catch signals: %s", rt_strerror(-errno));
	/* Losing the reader of our messages, or a limit on file size, must not cost the trace. */
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	return sigprocmask(SIG_BLOCK, &set, original);
}

static int find_target(struct recorder *recorder)
{
	const struct cli_request *request = &recorder->request;
	char address[RT_ADDRESS_SIZE];
	struct cli_launch launch = {
		.command = request->command,
		.recorder = address,
		.stdout_taken = strcmp(request->options.output, "-") == 0,
	};

	if (catch_signals(recorder, &launch.mask))
		return CLI_FAILED;
	if (request->pid)
		return cli_target_attach(&recorder->target, request->pid) ? CLI_FAILED : CLI_OK;
	if (!request->command)
		return CLI_OK;
	recorder->listener = rt_handover_listen(address);
	return recorder->listener < 0 ? CLI_FAILED : cli_target_spawn(&recorder->target, &launch);
}

static bool is_file(const char *path, const struct stat *file)
{
	struct stat found;

	return !stat(path, &found) && found.st_dev == file->st_dev && found.st_ino == file->st_ino;
}

/* Takes back a session whose command did not run, and puts the earlier trace where it was. */
static void abandon(struct recorder *recorder)
{
	char path[PATH_MAX], old[PATH_MAX + sizeof(".old")];
	struct stat ours;

	rt_session_stop(recorder->session, &recorder->status);
	if (strcmp(recorder->status.path, "-") == 0 || !realpath(recorder->status.path, path) ||
	    stat(path, &ours) || !S_ISREG(ours.st_mode))
		return;
	snprintf(old, sizeof(old), "%s.old", path);
	if (is_file(old, &recorder->earlier))
		rename(old, path);
	else if (!is_file(path, &recorder->earlier))
		unlink(path);
}

static int release(struct recorder *recorder)
{
	char preload[PATH_MAX];

	rt_session_status(recorder->session, &recorder->status);
	if (cli_program_prepare(recorder->request.command[0], recorder->status.method, preload))
		return CLI_FAILED;
	return cli_target_release(&recorder->target, preload);
}

/* Perf events take a descriptor for each thread and CPU. A command keeps the limit that it had. */
static void allow_many_files(void)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

static int start(struct recorder *recorder)
{
	const struct cli_request *request = &recorder->request;
	struct cli_target *target = &recorder->target;
	struct rt_session_config config = {
		.options = request->options,
		.scope = request->scope,
		.pid = target->pid,
		.cgroup = request->scope == RT_SCOPE_CGROUP ? request->cgroup : NULL,
		.command = request->command,
		.program = target->name,
	};
	int result = CLI_OK;

	allow_many_files();
	stat(config.options.output, &recorder->earlier);
	if (rt_session_start(&recorder->session, &config))
		return CLI_FAILED;
	recorder->started = now_ms();
	if (target->child)
		result = release(recorder);
	if (result)
		abandon(recorder);
	return result;
}

static void finish(struct recorder *recorder)
{
	uint64_t elapsed = now_ms() - recorder->started;

	if (!recorder->session)
		return;
	if (recorder->listener >= 0)
		close(recorder->listener);
	recorder->listener = -1;
	cli_status_hide();
	rt_session_stop(recorder->session, &recorder->status);
	recorder->session = NULL;
	cli_status_summary(&recorder->status, &recorder->request.options, elapsed);
}

/* A command is recorded while it shuts down. @number is sent to it, unless it is 0. */
static void ask_to_stop(struct recorder *recorder, int number)
{
	recorder->asked_to_stop = now_ms();
	if (!recorder->target.child)
		finish(recorder);
	else if (number)
		kill(recorder->target.pid, number);
}

static void stop_now(struct recorder *recorder)
{
	const struct cli_target *target = &recorder->target;

	finish(recorder);
	rt_log(RINGTRACE_WARNING,
	       "%s is still running: sending SIGTERM and waiting; `kill -9 %d` ends it",
	       target->name, target->pid);
	kill(target->pid, SIGTERM);
}

/* What the command must be sent, to learn of a signal that we got; 0 if it got it too. */
static int signal_to_pass(const struct recorder *recorder, const struct signalfd_siginfo *info)
{
	int number = info->ssi_signo;
	bool to_group = info->ssi_code == SI_KERNEL && (number != SIGHUP || getsid(0) != getpid());

	/* A script's background jobs start with SIGINT ignored. */
	if (is_ignored(number))
		return SIGTERM;
	return to_group && getpgid(recorder->target.pid) == getpgrp() ? 0 : number;
}

/* Ctrl-Z: gives the terminal back before stopping. */
static void suspend(void)
{
	sigset_t set;

	cli_status_hide();
	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void take_signal(struct recorder *recorder)
{
	struct signalfd_siginfo info;

	if (read(recorder->signals, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGTSTP)
		suspend();
	else if (!recorder->asked_to_stop)
		ask_to_stop(recorder, signal_to_pass(recorder, &info));
	else if (now_ms() - recorder->asked_to_stop > ECHO_MS)
		stop_now(recorder);
}

/* Acts on what is due, and returns how long to sleep. */
static int tick(struct recorder *recorder)
{
	uint64_t duration = recorder->request.options.duration_ms ?: UINT64_MAX;
	uint64_t elapsed = now_ms() - recorder->started;

	rt_session_status(recorder->session, &recorder->status);
	cli_status_show(&recorder->status.stats, elapsed, recorder->target.child);
	if (recorder->status.error && !recorder->target.child) {
		finish(recorder);
	} else if (recorder->asked_to_stop) {
		if (now_ms() - recorder->asked_to_stop >= GRACE_MS)
			stop_now(recorder);
	} else if (elapsed >= duration) {
		recorder->timed_out = true;
		ask_to_stop(recorder, SIGTERM);
	} else if (duration - elapsed < TICK_MS) {
		return duration - elapsed;
	}
	return recorder->session ? TICK_MS : 0;
}

/* A command is never left behind: we wait for it even once the trace is finished. */
static void follow(struct recorder *recorder)
{
	while (!recorder->exited && (recorder->session || recorder->target.child)) {
		int timeout = recorder->session ? tick(recorder) : -1;
		struct pollfd watched[] = {
			{ .fd = recorder->listener, .events = POLLIN },
			{ .fd = recorder->target.pidfd, .events = POLLIN },
			{ .fd = recorder->signals, .events = POLLIN },
		};

		poll(watched, 3, timeout);
		if (watched[0].revents)
			rt_handover_serve(recorder->listener, recorder->session);
		if (watched[1].revents)
			recorder->exited = true;
		else if (watched[2].revents && (recorder->session || recorder->target.child))
			take_signal(recorder);
	}
	finish(recorder);
}

static int exit_status(const struct recorder *recorder, int wait_status)
{
	if (recorder->status.error)
		return CLI_FAILED;
	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);
	if (recorder->timed_out && WTERMSIG(wait_status) == SIGTERM)
		return CLI_OK;
	if (!recorder->asked_to_stop && WTERMSIG(wait_status) != SIGINT)
		rt_log(RINGTRACE_WARNING, "%s ended by a signal: %s", recorder->target.name,
		       strsignal(WTERMSIG(wait_status)));
	return 128 + WTERMSIG(wait_status);
}

int cli_record(int argc, char **argv)
{
	struct recorder recorder = { .listener = -1, .target = { .pidfd = -1, .gate = -1 } };
	int result, wait_status;

	rt_log_handler = cli_status_log;
	fill_standard_descriptors();
	result = cli_request_parse(&recorder.request, argc, argv);
	if (result)
		return result;
	result = find_target(&recorder) ?: start(&recorder);
	if (!result)
		follow(&recorder);
	wait_status = cli_target_close(&recorder.target);
	return result ?: exit_status(&recorder, wait_status);
}
