/* SPDX-License-Identifier: MIT */
/* Lists the processes that are in a scope now, without a look at any other. */
#pragma once

#include "user/base/access.h"
#include "user/base/dict.h"
#include "user/protocol/profiler.h"

/* Whether the scope holds only the processes that our caller could ptrace. */
static inline bool rt_scope_is_limited(const struct rt_profiler_config *config)
{
	return config->scope != RT_SCOPE_SELF && rt_access_is_limited();
}

/* Adds each pid as a key of @pids. @cgroup is a descriptor of the folder, for that scope. */
int rt_members_list(struct rt_dict *pids, const struct rt_profiler_config *config, int cgroup);

static inline pid_t rt_members_at(const struct rt_dict *pids, uint32_t index)
{
	return *(const pid_t *)rt_dict_key(pids, index, NULL);
}
