// SPDX-License-Identifier: MIT
/* Function names from /proc/kallsyms, whose lines are "address type name [module]". */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/map.h"
#include "user/base/system.h"
#include "user/profiler/symbols/symtab.h"

/* No sizes are given. A function ends at the next symbol, with its module, or after this much. */
#define MAX_FUNCTION (64 << 10)

struct reading {
	struct rt_symtab *symtab;
	rt_map(uint64_t) ends; /* by module name */
	uint64_t version;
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
	uint64_t *end = address ? rt_map_put(&reading->ends, line, length) : NULL;

	if (!end)
		return;
	*end = strtoull(address, NULL, 16) + strtoull(line + length, NULL, 10);
	reading->version += rt_hash(line, length, *end);
}

/* 0 for BPF programs and trampolines, which come and go unseen and would lend their names. */
static uint64_t size_in_module(const struct reading *reading, uint64_t address, const char *module)
{
	const uint64_t *end = rt_map_find(&reading->ends, module, strcspn(module, "]"));

	return end && *end > address ? MIN(*end - address, MAX_FUNCTION) : 0;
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
		rt_symtab_add(reading->symtab, address, 0, "");
	else if (strncmp(name, "__pfx_", 6) != 0) /* the padding before each function */
		rt_symtab_add(reading->symtab, address, size, name);
}

void rt_symtab_add_kernel(struct rt_symtab *symtab, const char *proc)
{
	struct reading reading = { .symtab = symtab };

	read_lines(proc, "modules", add_module, &reading);
	read_lines(proc, "kallsyms", add_symbol, &reading);
	rt_dict_free(&reading.ends.dict);
}

uint64_t rt_kernel_modules_version(const char *proc)
{
	struct reading reading = { 0 };

	read_lines(proc, "modules", add_module, &reading);
	rt_dict_free(&reading.ends.dict);
	return reading.version;
}

static void load(struct rt_symbol_set *set, const struct rt_module *module)
{
	(void)module;
	rt_symtab_add_kernel((struct rt_symtab *)set, "/proc");
	rt_symtab_finish((struct rt_symtab *)set);
}

const struct rt_symbol_provider rt_kernel_provider = {
	.kind = RT_FRAME_KERNEL,
	.size = sizeof(struct rt_symtab),
	.load = load,
	.describe = rt_symtab_describe,
	.free = rt_symtab_free,
};
