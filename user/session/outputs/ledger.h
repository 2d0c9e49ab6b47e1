/* SPDX-License-Identifier: MIT */
/*
 * What the processes that write one series know together: the totals of its files, and a queue of
 * the finished ones. It is a hidden file in their folder, which the last of them removes. All of it
 * can be found again from the folder, so a process that cannot use the file keeps one in memory.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct rt_ledger_file {
	uint64_t size, inode, changed;
	uint32_t length; /* of its name, which is stored without its NUL */
	uint32_t unread; /* as in struct rt_scanned */
	char name[NAME_MAX + 1];
};

/* All zero while nothing is known. */
struct rt_ledger_totals {
	uint64_t files, bytes; /* with those that are being written */
	uint64_t writers;
	uint64_t scanned;			 /* when the folder was last read */
	uint64_t scanned_files, scanned_writers; /* the totals then */
	uint64_t created;			 /* files since then */
	uint64_t first, end;			 /* of the queue, in bytes */
	uint64_t shared;			 /* 1 once a second process has come */
};

/* Set @path, and leave the rest zero. */
struct rt_ledger {
	char path[PATH_MAX];
	struct rt_ledger_totals totals; /* to read and change while it is locked */
	struct rt_ledger_totals stored;
	int fd;
	dev_t device;
	ino_t inode; /* 0 while there is no @fd */
	bool joined, in_memory, failed;
};

/* Only a caller that must @wait does, for a second at most. */
bool rt_ledger_lock(struct rt_ledger *ledger, bool wait);
/* False if the changes could not be stored. Nothing is known then. */
bool rt_ledger_unlock(struct rt_ledger *ledger);
/* Unlocks it for good, and removes the file if this is its last user. */
void rt_ledger_leave(struct rt_ledger *ledger);
void rt_ledger_close(struct rt_ledger *ledger);

/* While it is locked. */

bool rt_ledger_is_last_user(struct rt_ledger *ledger);
void rt_ledger_clear(struct rt_ledger *ledger);
void rt_ledger_push(struct rt_ledger *ledger, const struct rt_ledger_file *file);
/* False if the queue is empty, or has only one and that is to be @spared. */
bool rt_ledger_pop(struct rt_ledger *ledger, struct rt_ledger_file *file, bool spared);
