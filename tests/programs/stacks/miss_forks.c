// SPDX-License-Identifier: MIT
/* Preloaded, it acts a kernel that skips our programs at every fork and exec, and counts that. */
#include <string.h>
#include <sys/eventfd.h>

#include "tests/programs/stacks/intercept.h"

static long intercept(syscall_fn *real, int command, union bpf_attr *attr, unsigned size)
{
	long result;

	if (command == BPF_RAW_TRACEPOINT_OPEN && attr->raw_tracepoint.name &&
	    !strncmp((char *)attr->raw_tracepoint.name, "sched_process_", 14))
		return eventfd(0, EFD_CLOEXEC);
	result = real(SYS_bpf, command, attr, size);
	if (command == BPF_OBJ_GET_INFO_BY_FD &&
	    attr->info.info_len == sizeof(struct bpf_prog_info))
		((struct bpf_prog_info *)attr->info.info)->recursion_misses = 1;
	return result;
}
