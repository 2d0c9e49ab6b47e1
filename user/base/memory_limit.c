// SPDX-License-Identifier: MIT
#include "user/base/memory_limit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "user/base/system.h"

/* A container may have its own cgroup mounted as the root, so missing folders are passed over. */
static uint64_t lowest_limit(const char *root, const char *cgroup, const char *file)
{
	uint64_t lowest = UINT64_MAX;

	for (const char *end = strchrnul(cgroup, '\n'); end;
	     end = memrchr(cgroup, '/', end - cgroup)) {
		char path[512], text[32];

		snprintf(path, sizeof(path), "%s%.*s/%s", root, (int)(end - cgroup), cgroup, file);
		rt_read_line(path, text, sizeof(text));
		lowest = MIN(lowest, strtoull(text, NULL, 10) ?: UINT64_MAX); /* or "max" */
	}
	return lowest;
}

static uint64_t cgroup_limit(void)
{
	char groups[2048] = "\n";
	const char *group;
	uint64_t most, high;

	rt_read_file("/proc/self/cgroup", groups + 1, sizeof(groups) - 1);
	group = strstr(groups, ":memory:");
	if (group)
		return lowest_limit("/sys/fs/cgroup/memory", group + strlen(":memory:"),
				    "memory.limit_in_bytes");
	group = strstr(groups, "\n0::");
	group = group ? group + strlen("\n0::") : "";
	most = lowest_limit("/sys/fs/cgroup", group, "memory.max");
	high = lowest_limit("/sys/fs/cgroup", group, "memory.high");
	return MIN(most, high);
}

uint64_t rt_memory_limit(void)
{
	uint64_t limit = cgroup_limit();
	struct sysinfo machine;

	return sysinfo(&machine) ? 0 : MIN(limit, (uint64_t)machine.totalram * machine.mem_unit);
}

uint64_t rt_address_space_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_AS, &limit) ? UINT64_MAX : limit.rlim_cur;
}
