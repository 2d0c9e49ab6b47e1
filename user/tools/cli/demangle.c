// SPDX-License-Identifier: MIT
/* The recorder spells out the types of C++ exceptions, so that the program need not. */
#include <stdio.h>
#include <string.h>

#include "user/profiler/symbols/demangle/demangle.h"
#include "user/protocol/records/schema.h"
#include "user/tools/cli/cli.h"

#define PREFIX "typeinfo name for "

void cli_demangle_type(char *name)
{
	char symbol[sizeof("_ZTS") + RT_TYPE_NAME_SIZE];
	struct rt_buffer spare = { 0 };
	const char *plain;

	snprintf(symbol, sizeof(symbol), "_ZTS%s", name);
	plain = rt_symbol_demangle(symbol, &spare);
	if (!strncmp(plain, PREFIX, strlen(PREFIX)))
		snprintf(name, RT_TYPE_NAME_SIZE, "%s", plain + strlen(PREFIX));
	rt_buffer_free(&spare);
}
