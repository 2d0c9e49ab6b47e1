// SPDX-License-Identifier: MIT
/* The signals that stop or suspend `ringtrace record`. */
#include <errno.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/tools/cli/record/record.h"

static bool is_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* By the mask alone, so that the command inherits every disposition as it was. */
int cli_signals_catch(sigset_t *original)
{
	static const int unless_ignored[] = { SIGHUP, SIGQUIT, SIGTSTP };
	sigset_t set;
	int fd;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	for (size_t i = 0; i < sizeof(unless_ignored) / sizeof(*unless_ignored); i++)
		if (!is_ignored(unless_ignored[i]))
			sigaddset(&set, unless_ignored[i]);
	fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (fd < 0)
		return rt_fail(-EIO, "cannot catch signals: %s", rt_strerror(-errno));
	/* Losing the reader of our messages, or a limit on file size, must not cost the trace. */
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, original);
	return fd;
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

bool cli_signals_take(int signals, struct signalfd_siginfo *info)
{
	if (read(signals, info, sizeof(*info)) != sizeof(*info))
		return false;
	if (info->ssi_signo == SIGTSTP)
		suspend();
	return info->ssi_signo != SIGTSTP;
}

int cli_signal_to_pass(const struct signalfd_siginfo *info, pid_t command)
{
	int number = info->ssi_signo;
	bool to_group = info->ssi_code == SI_KERNEL && (number != SIGHUP || getsid(0) != getpid());

	/* A script's background jobs start with SIGINT ignored. */
	if (is_ignored(number))
		return SIGTERM;
	return to_group && getpgid(command) == getpgrp() ? 0 : number;
}
