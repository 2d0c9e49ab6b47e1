// SPDX-License-Identifier: MIT
/*
 * guest [sandbox|service] emits an event from an inlined function, and ends its session. It prints
 * its log, and fails if it has heard of a child. It enters the sandbox once its session runs, and
 * there the calls that start a helper are fatal. As a service, it has a filter from the start,
 * which kills for the calls that a program without lines never makes.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <ringtrace.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

RINGTRACE_PROVIDER(guest, "Guest");
RINGTRACE_EVENT(guest, here, 1, RINGTRACE_INFO | RINGTRACE_STACK, 1, (u32, number));

static inline __attribute__((always_inline)) void tell(int number)
{
	ringtrace_emit(guest, here, number); // emits
}

static void print_log(void *context, int level, const char *message)
{
	(void)context, (void)level;
	puts(message);
}

static int forbid(unsigned one, unsigned other)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, one, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, other, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
		       &(struct sock_fprog){ sizeof(filter) / sizeof(*filter), filter });
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	ringtrace_set_log(print_log, NULL);
	if (!strcmp(mode, "service") && forbid(SYS_socketpair, SYS_recvfrom))
		return 1;
	if (ringtrace_init(NULL) || (!strcmp(mode, "sandbox") && forbid(SYS_socket, SYS_wait4)))
		return 1;
	tell(argc); // tells
	if (ringtrace_shutdown())
		return 2;
	sigpending(&signals);
	return sigismember(&signals, SIGCHLD) || !waitid(P_ALL, 0, NULL, WEXITED | __WALL | WNOHANG)
		       ? 3
		       : 0;
}
