/* SPDX-License-Identifier: MIT */
/* Where a trace holds command lines, whose arguments are not for pages and exports unless asked. */
#pragma once

#include <string.h>

#include "nettrace/clr.h"
#include "nettrace/read/values.h"
#include "user/protocol/profiler.h"

static inline bool rt_has_command_lines(const struct nt_read_schema *schema)
{
	return !strcmp(schema->provider, RT_PROVIDER_PROCESS) ||
	       !strcmp(schema->provider, NT_PROVIDER_PIPE) ||
	       !strcmp(schema->provider, NT_PROVIDER_CLR);
}

/* For a @value of an event of such a schema. */
static inline bool rt_is_command_line(const struct nt_value *value)
{
	return value->kind == NT_VALUE_TEXT && !strcmp(value->name ?: "", "CommandLine");
}
