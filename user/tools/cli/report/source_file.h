/* SPDX-License-Identifier: MIT */
/* A source file that a trace names: where it is now, and whether it is still what was compiled. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "user/base/buffer.h"
#include "user/base/frame.h"

struct cli_source {
	char path[PATH_MAX];
	struct stat status;
	struct rt_buffer text; /* the caller frees it */
};

enum cli_source_age {
	CLI_SOURCE_AS_BUILT, /* or nothing says otherwise */
	CLI_SOURCE_NEWER,    /* than the binary */
	CLI_SOURCE_DIFFERS,
};

/*
 * Looks under each of @folders, which ends with NULL, for @path and then for ever shorter ends of
 * it; then for @path itself. Fills a zeroed @source. 0 or -errno.
 */
int cli_source_read(struct cli_source *source, const char *path, char *const *folders);
enum cli_source_age cli_source_compare(const struct cli_source *source,
				       const struct rt_file_stamp *stamp);
