// SPDX-License-Identifier: MIT
/* Preloaded, it fails libbpf's one probe for arrays that can be mapped. */
#include <errno.h>
#include <string.h>

#include "tests/programs/stacks/intercept.h"

static long intercept(syscall_fn *real, int command, union bpf_attr *attr, unsigned size)
{
	if (command != BPF_MAP_CREATE || strcmp(attr->map_name, "libbpf_mmap") != 0)
		return real(SYS_bpf, command, attr, size);
	errno = ENOMEM;
	return -1;
}
