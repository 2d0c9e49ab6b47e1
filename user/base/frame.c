// SPDX-License-Identifier: MIT
#include "user/base/frame.h"

#include <string.h>

bool rt_is_memory_path(const char *path)
{
	static const char *const starts[] = { "[anon",	 "//anon",    "[heap]", "[stack",
					      "/memfd:", "/dev/zero", "/SYSV",	"/anon_hugepage" };

	for (size_t i = 0; i < sizeof(starts) / sizeof(*starts); i++)
		if (!strncmp(path, starts[i], strlen(starts[i])))
			return true;
	return false;
}

bool rt_is_offset_name(const char *name)
{
	const char *plus = strrchr(name, '+');

	return plus && !strncmp(plus, "+0x", 3) && plus[3] &&
	       !plus[3 + strspn(plus + 3, "0123456789abcdef")];
}
