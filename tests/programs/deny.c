// SPDX-License-Identifier: MIT
/* deny CALL ERRNO COMMAND...: runs a command to which a system call fails, or for 0, is fatal. */
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static unsigned call_number(const char *name)
{
#define CALL(name)                \
	{                         \
#name, SYS_##name \
	}
	static const struct {
		const char *name;
		unsigned number;
	} calls[] = { CALL(io_uring_setup),    CALL(io_uring_enter),
		      CALL(io_uring_register), CALL(rseq),
		      CALL(membarrier),	       CALL(close_range),
		      CALL(unshare),	       CALL(bpf),
		      CALL(perf_event_open) };

	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++)
		if (!strcmp(name, calls[i].name))
			return calls[i].number;
	errx(2, "unknown call %s", name);
}

int main(int argc, char **argv)
{
	unsigned error = argc > 3 ? strtoul(argv[2], NULL, 10) : 0;
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call_number(argc > 3 ? argv[1] : ""), 0, 1),
		BPF_STMT(BPF_RET | BPF_K,
			 error ? SECCOMP_RET_ERRNO | error : SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };

	if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	    !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		execvp(argv[3], argv + 3);
	err(1, "%s", argv[3]);
}
