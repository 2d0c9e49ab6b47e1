// SPDX-License-Identifier: MIT
/* The process that `ringtrace record` follows: one that runs already, or a command of ours. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/profiler/scope/proc.h"
#include "user/protocol/options/hooks.h"
#include "user/protocol/options/options.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/record/record.h"
#include "user/tools/cli/token.h"

/* As a shell exits. */
#define CANNOT_RUN 126
#define NOT_FOUND 127

static int watch(struct cli_target *target)
{
	/* glibc has no wrapper before 2.36. */
	target->pidfd = syscall(SYS_pidfd_open, target->pid, 0);
	if (target->pidfd >= 0)
		return 0;
	if (errno == ESRCH)
		return rt_fail(-ESRCH, "there is no process %d", target->pid);
	if (errno == EINVAL || errno == ENOENT)
		return rt_fail(-EINVAL, "%d is a thread; `ps -L -e` shows its process id",
			       target->pid);
	return rt_fail(-EIO, "cannot watch process %d: %s", target->pid, rt_strerror(-errno));
}

int cli_target_attach(struct cli_target *target, pid_t pid)
{
	target->pid = pid;
	rt_proc_name(pid, pid, target->name);
	return watch(target);
}

static int cannot_run(const char *name, int err)
{
	return rt_fail(err == -ENOENT ? NOT_FOUND : CANNOT_RUN, "cannot run '%s': %s", name,
		       err == -ENOENT && !strchr(name, '/') ? "not found on PATH"
							    : rt_strerror(err));
}

/* Puts @item ahead of what the user has in the list @name. */
static int prepend(const char *name, const char *item)
{
	const char *rest = getenv(name) ?: "";
	char *both;

	if (asprintf(&both, "%s=%s%s%s", name, item, *rest ? ":" : "", rest) < 0 || putenv(both))
		return -ENOMEM;
	return 0;
}

static int become_command(const struct cli_request *request, const struct rt_address *recorder,
			  const sigset_t *mask, const char *preload)
{
	char address[RT_ADDRESS_SIZE];

	/* A program built with AddressSanitizer would refuse to start behind another library. */
	if (*preload &&
	    (prepend("LD_PRELOAD", preload) || prepend("ASAN_OPTIONS", "verify_asan_link_order=0")))
		return -ENOMEM;
	for (const struct rt_option *option = rt_options; option->flag; option++)
		unsetenv(option->variable);
	rt_address_format(recorder, address);
	if (setenv(RT_RECORDER_VARIABLE, address, 1) ||
	    (*request->hooks ? setenv(RT_HOOKS_VARIABLE, request->hooks, 1)
			     : unsetenv(RT_HOOKS_VARIABLE)))
		return -errno;
	if (cli_outputs_have(&request->outputs, "-") && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		return -errno;
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(request->command[0], request->command);
	return -errno;
}

int cli_target_spawn(struct cli_target *target, const struct cli_request *request,
		     const struct rt_address *recorder, const sigset_t *mask)
{
	int err = cli_program_find(request->command[0], target->path);
	int gate[2];

	if (err)
		return cannot_run(request->command[0], err);
	snprintf(target->name, sizeof(target->name), "%s", basename(request->command[0]));
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate))
		return cannot_run(target->name, -errno);

	cli_token_hide();
	target->pid = fork();
	if (target->pid == 0) {
		char preload[PATH_MAX];

		close(gate[0]);
		if (read(gate[1], preload, sizeof(preload)) > 0) {
			err = become_command(request, recorder, mask, preload);
			send(gate[1], &err, sizeof(err), MSG_NOSIGNAL);
		}
		_exit(CANNOT_RUN);
	}
	err = -errno;
	close(gate[1]);
	target->gate = gate[0];
	if (target->pid < 0)
		return cannot_run(target->name, err);
	target->child = true;
	/* If this came to us ignored, the kernel would discard the command's status. */
	signal(SIGCHLD, SIG_DFL);
	return watch(target) ? CLI_FAILED : CLI_OK;
}

int cli_target_release(struct cli_target *target, const char *preload)
{
	int err;

	if (send(target->gate, preload, strlen(preload) + 1, MSG_NOSIGNAL) < 0 && errno != EPIPE)
		return cannot_run(target->name, -errno);
	if (recv(target->gate, &err, sizeof(err), MSG_WAITALL) != sizeof(err))
		return CLI_OK;
	if (err == -ENOENT)
		return rt_fail(NOT_FOUND, "cannot run '%s': its interpreter or loader is missing",
			       target->name);
	return cannot_run(target->name, err);
}

int cli_target_close(struct cli_target *target)
{
	int status = 0;

	close(target->gate);
	close(target->pidfd);
	if (target->child)
		waitpid(target->pid, &status, 0);
	return status;
}
