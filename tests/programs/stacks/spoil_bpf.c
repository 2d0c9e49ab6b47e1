// SPDX-License-Identifier: MIT
/* Preloaded, it cuts the end off each of our BPF programs, so that the verifier refuses them. */
#include <string.h>

#include "tests/programs/stacks/intercept.h"

static long intercept(syscall_fn *real, int command, union bpf_attr *attr, unsigned size)
{
	if (command == BPF_PROG_LOAD && !strncmp(attr->prog_name, "ringtrace_", 10))
		attr->insn_cnt = 1;
	return real(SYS_bpf, command, attr, size);
}
