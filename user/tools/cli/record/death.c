// SPDX-License-Identifier: MIT
/* Why a process ended, which Linux tells readily only to its parent. */
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/base/proc_stat.h"
#include "user/tools/cli/record/record.h"

/* A zombie's stat file ends in its wait status, but in 0 for those who may not trace it. */
static int status_of_zombie(pid_t pid)
{
	char path[64], link[1];
	struct rt_stat stat;

	rt_stat_read(&stat, pid, 0);
	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	if (stat.state != 'Z' || (readlink(path, link, sizeof(link)) < 0 && errno == EACCES))
		return -1;
	return (int)stat.fields[RT_STAT_EXIT_CODE];
}

/* PIDFD_GET_INFO with PIDFD_INFO_EXIT, from Linux 6.15 on, once the parent has waited for it. */
static int status_of_reaped(int pidfd)
{
	struct {
		uint64_t mask, cgroup;
		uint32_t ids[11];
		int32_t status;
	} info = { .mask = 1 << 3 };

	return !ioctl(pidfd, _IOWR(0xff, 11, info), &info) && info.mask & 1 << 3 ? info.status : -1;
}

int cli_fatal_signal(pid_t pid, int pidfd)
{
	siginfo_t child;
	int status;

	if (!waitid(P_PID, pid, &child, WEXITED | WNOWAIT))
		return child.si_code == CLD_EXITED ? 0 : child.si_status;
	status = status_of_zombie(pid);
	if (status < 0)
		status = status_of_reaped(pidfd);
	return status < 0 ? -1 : WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}
