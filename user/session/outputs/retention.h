/* SPDX-License-Identifier: MIT */
/*
 * --keep: deletes the oldest files of a series past its limits. They hold for all the processes
 * that write that series into one folder, which share a ledger. The folder is read only once in as
 * many new files as it had, so a file costs the same however many there are.
 */
#pragma once

#include "user/protocol/options/config.h"
#include "user/session/outputs/ledger.h"

/* Starts zeroed. Without a limit, the calls do nothing. */
struct rt_retention {
	uint64_t keep_count, keep_bytes; /* 0 for any */
	char stem[PATH_MAX];
	const char *series;
	struct rt_ledger ledger;

	/* The file that we write, as the ledger has it. */
	bool counted;
	uint64_t size, written;
	uint64_t scanned, updated; /* the ledger's latest scan, and the time, when it was told */
};

/* Our files are called @stem.NUMBER.nettrace. @config must outlive it. */
void rt_retention_open(struct rt_retention *retention, const char *stem,
		       const struct rt_output_config *config);
/* Counts a file that is about to be created, and deletes others for it if @trim. */
void rt_retention_begin(struct rt_retention *retention, bool trim);
/* While that file has only its header: deletes nothing, but learns of the writers that came. */
void rt_retention_wait(struct rt_retention *retention, const char *path);
/* Makes room for that file, which has @written of @size bytes. */
void rt_retention_grow(struct rt_retention *retention, const char *path, uint64_t written,
		       uint64_t size);
/* Takes a finished file, before its lock goes, and deletes older ones. */
void rt_retention_add(struct rt_retention *retention, const char *path);
/* The most that one segment may have, so that all writers' fit in the limit together. */
uint64_t rt_retention_share(const struct rt_retention *retention);
void rt_retention_close(struct rt_retention *retention);
