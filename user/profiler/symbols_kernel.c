// SPDX-License-Identifier: MIT
/* Function names from /proc/kallsyms, whose lines are "address type name [module]". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "user/profiler/symbols.h"

/* No sizes are given. A function ends at the next symbol, or after this much. */
#define MAX_FUNCTION (64 << 10)

static void add_line(struct rt_symbols *symbols, char *at)
{
	uint64_t address = strtoull(at, &at, 16);
	char *name = at + 3;

	/* Addresses read as 0 without the right to see them. */
	if (!address || strnlen(at, 4) < 4)
		return;
	name[strcspn(name, "\t\n")] = '\0';
	if (!strchr("tTwW", at[1]) || !strcmp(name, "_etext") || !strcmp(name, "_einittext"))
		rt_symbols_add(symbols, address, 0, "");
	else if (strncmp(name, "__pfx_", 6) != 0) /* the padding before each function */
		rt_symbols_add(symbols, address, MAX_FUNCTION, name);
}

void rt_symbols_add_kernel(struct rt_symbols *symbols)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char *line = NULL;
	size_t size = 0;

	if (!file)
		return;
	while (getline(&line, &size, file) > 0)
		add_line(symbols, line);
	free(line);
	fclose(file);
}
