// SPDX-License-Identifier: MIT
#include "user/base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/base/atomic.h"
#include "user/base/system.h"

#define STACK_SIZE (16 << 10)
/* These run in our memory, on stacks that no sanitizer knows. */
#define BARE __attribute__((no_sanitize("address", "thread", "undefined")))

/* clone(), by the name that no sanitizer intercepts. */
extern int __clone(int (*run)(void *), void *stack, int flags, void *argument, ...); // NOLINT

static long tried_filters;

long rt_seccomp_filters(const char *status)
{
	char text[4096];
	ssize_t size = rt_read_file(status, text, sizeof(text));
	const char *line = strstr(text, "\nSeccomp_filters:");

	/* A long list of groups can push the line out. */
	if (size <= 0 || size == sizeof(text) - 1)
		return -1;
	return line ? strtol(strchr(line, ':') + 1, NULL, 10) : 0;
}

long rt_spawn_tried_filters(void)
{
	return rt_atomic_load(&tried_filters, RELAXED);
}

static BARE int become_helper(void *context)
{
	const struct rt_helper *helper = context;

	if (syscall(SYS_setsid) >= 0 && !syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	    (!*helper->folder || !syscall(SYS_chdir, helper->folder)) &&
	    syscall(SYS_fcntl, helper->fd, F_SETFD, 0) == 0 &&
	    (helper->fd == helper->fd_there ||
	     syscall(SYS_dup3, helper->fd, helper->fd_there, 0) >= 0))
		syscall(SYS_execve, helper->file, helper->arguments, helper->environment);
	return 127;
}

static BARE pid_t start_child(const struct rt_helper *helper)
{
	char stack[STACK_SIZE / 2] __attribute__((aligned(16)));

	return __clone(become_helper, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD,
		       (void *)helper);
}

/* An exec would make a direct child an ordinary one. This one ends at once, and orphans it. */
static BARE int start_grandchild(void *helper)
{
	return start_child(helper) < 0;
}

static int start_orphan(const struct rt_helper *helper)
{
	char stack[STACK_SIZE] __attribute__((aligned(16)));
	long filters = rt_seccomp_filters("/proc/thread-self/status");
	int reaper = 0, status = 1, err;
	pid_t child;

	prctl(PR_GET_CHILD_SUBREAPER, &reaper);
	if (reaper)
		prctl(PR_SET_CHILD_SUBREAPER, 0);
	child = __clone(start_grandchild, stack + sizeof(stack), CLONE_VM | CLONE_VFORK,
			(void *)helper);
	err = child < 0 ? -errno : 0;
	if (!err)
		TEMP_FAILURE_RETRY(waitpid(child, &status, __WCLONE));
	if (reaper)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (!status)
		rt_atomic_store(&tried_filters, filters, RELAXED);
	return err ?: status ? -EAGAIN : 0;
}

pid_t rt_spawn(const struct rt_helper *helper)
{
	pid_t child;

	if (helper->orphan)
		return start_orphan(helper);
	child = start_child(helper);
	return child < 0 ? -errno : child;
}

/* A core dump would hold our memory. Only a limit of 1 keeps it from a handler's pipe too. */
static BARE int try_call(void *number)
{
	syscall(SYS_prlimit64, 0, RLIMIT_CORE, &(struct rlimit64){ 1, 1 }, NULL);
	syscall(*(long *)number, -1L, 0L, 0L, 0L, 0L);
	return 0;
}

bool rt_call_is_fatal(long number)
{
	char stack[STACK_SIZE] __attribute__((aligned(16)));
	pid_t child = __clone(try_call, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, &number);
	int status = 0;

	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, &status, __WCLONE));
	return WIFSIGNALED(status);
}
