// SPDX-License-Identifier: MIT
/* Capabilities of the command's file are for sampling. All else runs as the caller would. */
#include <linux/capability.h>
#include <string.h>

#include "user/base/access.h"
#include "user/base/privileges.h"
#include "user/tools/cli/cli.h"

#define FOR_SAMPLING                                                                          \
	(1ull << CAP_BPF | 1ull << CAP_PERFMON | 1ull << CAP_SYS_ADMIN | 1ull << CAP_SYSLOG | \
	 1ull << CAP_CHECKPOINT_RESTORE)

int cli_limit_capabilities(bool samples)
{
	struct rt_capabilities ours;
	int err;

	if (!rt_access_is_limited())
		return CLI_OK;
	ours = rt_capabilities_of(0);
	ours.permitted &= samples ? FOR_SAMPLING : 0;
	ours.effective &= ours.permitted;
	err = rt_capabilities_set(ours);
	return err ? cli_fail(
			     "cannot give up the file's capabilities (%s); run a copy without them",
			     strerror(-err))
		   : CLI_OK;
}
