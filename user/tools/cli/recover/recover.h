/* SPDX-License-Identifier: MIT */
/* The parts of `ringtrace recover`, which changes no input, and gives each event once. */
#pragma once

#include <stdio.h>

#include "nettrace/read/read.h"
#include "user/session/recovery/ring_file.h"
#include "user/tools/cli/cli.h"
#include "user/trace/reader/source.h"

/* trace.c */

struct cli_thread_name {
	uint32_t tid;
	char name[64];
};

/* What one reading of a trace found. */
struct cli_survey {
	struct nt_read_status status;
	uint64_t start;
	unsigned version;
	uint64_t header_size;
	uint64_t events;
	uint64_t last_tick;
	uint64_t pid, segment;
	char stream[64];
	rt_map(struct cli_thread_name) thread_names; /* by tid */
};

/* Reads @size bytes at most, and writes them to @copy unless that is NULL. */
void cli_survey(struct cli_survey *survey, struct rt_source *source, uint64_t size, FILE *copy);
/* Ends a trace that was copied up to a block's end. Only version 6 can hold @lost and @cause. */
void cli_put_ending(FILE *out, const struct cli_survey *survey, uint64_t lost, const char *cause);

/* rings.c */

/* Says what is wrong with a ring file, if anything, and returns the exit status. */
int cli_orphan_rings_check(const struct rt_orphan_rings *orphan, int err, const char *path);
/* Opens the ring file of @survey's stream, and names others. @orphan->commit is NULL if none. */
int cli_orphan_rings_find(struct rt_orphan_rings *orphan, char path[PATH_MAX], const char *folder,
			  const struct cli_survey *survey);
/*
 * Writes what the rings hold past their commit, up to but without an end. It follows the blocks of
 * @survey, or a header of its own if that has no version. Moves @survey->last_tick on.
 */
int cli_orphan_rings_write(FILE *out, const struct rt_orphan_rings *orphan,
			   struct cli_survey *survey, struct nt_totals *totals);
