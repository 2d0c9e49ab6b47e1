/* SPDX-License-Identifier: MIT */
/*
 * Finds a module's files by its build id: in the user's folders, in the system's, and last through
 * debuginfod. No name or place is trusted; each file must itself have the id, and fit the module.
 * A module without an id can only be the file at its path, if that has not changed since.
 */
#pragma once

#include "user/protocol/afterwards.h"
#include "user/tools/cli/symbolize/modules.h"

/* Set the first three and leave the rest zero. */
struct cli_search {
	const struct rt_afterwards_ops *elf;
	rt_vector(char *) folders; /* ends with NULL */
	uint64_t recorded;	   /* when the trace began, in ns from 1970 */

	bool indexed;
	rt_map(struct rt_buffer) paths; /* under @folders, by build id; each ends with a NUL */
	struct debuginfod_client *client;
	int (*download)(struct debuginfod_client *client, const unsigned char *id, int size,
			char **path);
	void (*end)(struct debuginfod_client *client);
	bool offline; /* no server is named, or libdebuginfod is missing */
};

struct cli_found_file {
	int fd; /* or -1 */
	struct rt_elf_facts facts;
	char path[PATH_MAX];
};

/* The first two may be one file. */
struct cli_found {
	struct cli_found_file binary, debug, shared;
	char near[PATH_MAX]; /* split DWARF lies beside this path, which is absolute */
};

static inline const struct cli_found_file *cli_found_best(const struct cli_found *found)
{
	return found->debug.fd >= 0 ? &found->debug : &found->binary;
}

void cli_search_files(struct cli_search *search, const struct cli_module *module,
		      struct cli_found *found);
void cli_found_close(struct cli_found *found);
void cli_search_free(struct cli_search *search);
