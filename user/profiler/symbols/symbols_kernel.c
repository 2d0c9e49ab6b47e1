// SPDX-License-Identifier: MIT
/* Function names from /proc/kallsyms, whose lines are "address type name [module]". */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/dict.h"
#include "user/base/system.h"
#include "user/profiler/symbols/symbols.h"

/* No sizes are given. A function ends at the next symbol, with its module, or after this much. */
#define MAX_FUNCTION (64 << 10)

struct reading {
	struct rt_symbols *symbols;
	struct rt_dict ends; /* by module name */
};

static void read_lines(const char *folder, const char *name,
		       void (*visit)(struct reading *, char *), struct reading *reading)
{
	char path[PATH_MAX], *line = NULL;
	size_t size = 0;
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = rt_open_stream(AT_FDCWD, path);
	if (!file)
		return;
	while (getline(&line, &size, file) > 0)
		visit(reading, line);
	free(line);
	fclose(file);
}

/* "name size users dependents state 0xaddress" */
static void add_module(struct reading *reading, char *line)
{
	size_t length = strcspn(line, " ");
	const char *address = strstr(line, " 0x");
	int index = address ? rt_dict_intern(&reading->ends, line, length) : -1;

	if (index >= 0)
		*(uint64_t *)rt_dict_value(&reading->ends, index) =
			strtoull(address, NULL, 16) + strtoull(line + length, NULL, 10);
}

/* 0 for BPF programs and trampolines, which come and go unseen and would lend their names. */
static uint64_t size_in_module(const struct reading *reading, uint64_t address, const char *module)
{
	int index = rt_dict_find(&reading->ends, module, strcspn(module, "]"));
	uint64_t end = index < 0 ? 0 : *(uint64_t *)rt_dict_value(&reading->ends, index);

	return end > address ? MIN(end - address, MAX_FUNCTION) : 0;
}

static void add_symbol(struct reading *reading, char *at)
{
	uint64_t address = strtoull(at, &at, 16), size = MAX_FUNCTION;
	char *name = at + 3, *module;

	/* Addresses read as 0 without the right to see them. */
	if (!address || strnlen(at, 4) < 4)
		return;
	module = strchr(name, '[');
	if (module)
		size = size_in_module(reading, address, module + 1);
	name[strcspn(name, "\t\n")] = '\0';
	if (!size || !strchr("tTwW", at[1]) || !strcmp(name, "_etext") ||
	    !strcmp(name, "_einittext"))
		rt_symbols_add(reading->symbols, address, 0, "");
	else if (strncmp(name, "__pfx_", 6) != 0) /* the padding before each function */
		rt_symbols_add(reading->symbols, address, size, name);
}

void rt_symbols_add_kernel(struct rt_symbols *symbols, const char *proc)
{
	struct reading reading = { symbols, { .value_size = sizeof(uint64_t) } };

	read_lines(proc, "modules", add_module, &reading);
	read_lines(proc, "kallsyms", add_symbol, &reading);
	rt_dict_free(&reading.ends);
}

uint64_t rt_symbols_kernel_version(const char *proc)
{
	struct reading reading = { .ends.value_size = sizeof(uint64_t) };
	uint64_t version = 0;

	read_lines(proc, "modules", add_module, &reading);
	for (uint32_t i = 0; i < reading.ends.count; i++) {
		size_t size;
		const void *name = rt_dict_key(&reading.ends, i, &size);

		version += rt_hash(name, size, *(uint64_t *)rt_dict_value(&reading.ends, i));
	}
	rt_dict_free(&reading.ends);
	return version;
}
