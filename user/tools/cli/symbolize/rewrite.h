/* SPDX-License-Identifier: MIT */
/* Copies a trace, with what was found of each module right after its mappings. */
#pragma once

#include "user/tools/cli/symbolize/modules.h"

/* @trace is unread. @symbol is the schema of ProcessSymbol. 0 or -errno. */
int cli_rewrite(FILE *out, struct rt_trace *trace, struct cli_modules *modules,
		struct nt_schema symbol);
