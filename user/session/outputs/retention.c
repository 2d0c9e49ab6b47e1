// SPDX-License-Identifier: MIT
#include "user/session/outputs/retention.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/dict.h"
#include "user/base/log.h"
#include "user/base/system.h"
#include "user/base/vector.h"
#include "user/session/outputs/scan.h"

/* What our file has become. */
struct update {
	enum {
		ABSENT,
		OPEN,
		FINISHED
	} state;
	const char *path; /* NULL until it exists */
	uint64_t written, size;
	bool trim;
};

struct scan {
	struct rt_ledger_totals *totals;
	const char *own;
	rt_vector(struct rt_ledger_file) finished;
};

static void describe(struct rt_ledger_file *file, const struct rt_scanned *found)
{
	const struct stat *status = &found->status;
	const char *name = found->name;

	file->unread = found->unread;
	file->size = status->st_size;
	file->inode = status->st_ino;
	file->changed = rt_nanoseconds(status->st_mtim);
	file->length = strnlen(name, NAME_MAX);
	*(char *)mempcpy(file->name, name, file->length) = '\0';
}

static void count(struct rt_ledger_totals *totals, uint64_t size, bool open)
{
	totals->files++;
	totals->bytes += size;
	totals->writers += open;
}

static void discount(struct rt_ledger_totals *totals, uint64_t size, bool open)
{
	totals->files -= !!totals->files;
	totals->bytes -= MIN(totals->bytes, size);
	totals->writers -= open && totals->writers;
}

static void take_scanned(void *context, const struct rt_scanned *found)
{
	struct scan *scan = context;
	struct rt_ledger_file *file;

	if (!strcmp(found->name, scan->own))
		return;
	count(scan->totals, found->status.st_size, found->in_use);
	file = found->in_use ? NULL : rt_extend(&scan->finished, 1);
	if (file)
		describe(file, found);
}

static int compare_ages(const void *left, const void *right)
{
	const struct rt_ledger_file *a = left, *b = right;

	if (a->changed != b->changed)
		return a->changed < b->changed ? -1 : 1;
	return (int)(a->length - b->length) ?: strcmp(a->name, b->name);
}

/* Also finds the files of writers that died, and forgets those that the user took away. */
static void rescan(struct rt_retention *retention, const char *own)
{
	struct rt_ledger_totals *totals = &retention->ledger.totals;
	struct scan scan = { totals, .own = basename(own ?: "") };

	rt_ledger_clear(&retention->ledger);
	rt_scan(retention->stem, retention->series, take_scanned, &scan);
	rt_sort(&scan.finished, compare_ages);
	rt_each(file, &scan.finished)
		rt_ledger_push(&retention->ledger, file);
	rt_vector_free(&scan.finished);
	totals->scanned = rt_now();
	totals->scanned_files = totals->files;
	totals->scanned_writers = totals->writers;
}

static void delete_file(const struct rt_retention *retention, const struct rt_ledger_file *file)
{
	char path[PATH_MAX + NAME_MAX + 1];
	struct stat found;

	snprintf(path, sizeof(path), "%.*s%s", (int)(basename(retention->stem) - retention->stem),
		 retention->stem, basename(file->name));
	/* The user may have put something else in its place. */
	if (lstat(path, &found) || found.st_ino != file->inode ||
	    rt_nanoseconds(found.st_mtim) != file->changed ||
	    (file->unread && !rt_scan_confirm(retention->stem, retention->series, path)))
		return;
	if (unlink(path) && errno != ENOENT)
		rt_log(RINGTRACE_WARNING, "cannot delete %.500s: %s; delete it yourself", path,
		       rt_strerror(-errno));
}

static bool is_over(const struct rt_retention *retention)
{
	const struct rt_ledger_totals *totals = &retention->ledger.totals;

	return (retention->keep_count && totals->files > retention->keep_count) ||
	       (retention->keep_bytes && totals->bytes > retention->keep_bytes);
}

/* The newest finished file stays, unless it makes room for one of ours. */
static void enter(struct rt_retention *retention, const struct update *update)
{
	struct rt_ledger *ledger = &retention->ledger;
	struct rt_ledger_file file;
	struct rt_scanned found = { 0 };

	if (update->state == OPEN) {
		count(&ledger->totals, update->size, true);
	} else if (update->state == FINISHED && !lstat(update->path, &found.status)) {
		found.name = basename(update->path);
		describe(&file, &found);
		count(&ledger->totals, file.size, false);
		rt_ledger_push(ledger, &file);
	}
	while (update->trim && is_over(retention) &&
	       rt_ledger_pop(ledger, &file, update->state != OPEN)) {
		delete_file(retention, &file);
		discount(&ledger->totals, file.size, false);
	}
}

static void apply(struct rt_retention *retention, const struct update *update)
{
	struct rt_ledger_totals *totals = &retention->ledger.totals;

	/* Another's scan saw at least what was written by then. */
	if (retention->counted)
		discount(totals,
			 retention->scanned == totals->scanned ? retention->size
							       : retention->written,
			 true);
	if (!totals->scanned || totals->created > totals->scanned_files)
		rescan(retention, update->path);
	totals->created += update->state == FINISHED ? !retention->counted : !update->path;
	enter(retention, update);
	/* With nothing left to delete, the rest is being written, or else its writers have died. */
	if (update->trim && is_over(retention) && totals->created > totals->scanned_writers / 4) {
		rescan(retention, update->path);
		enter(retention, update);
	}
	retention->counted = update->state == OPEN;
	retention->size = update->size;
	retention->written = update->written;
	retention->scanned = totals->scanned;
	retention->updated = rt_now();
}

/* A growing file is reported again at its next write, so it does not wait for the lock. */
static void tell(struct rt_retention *retention, struct update update)
{
	bool wait = update.state != OPEN || !update.path;

	for (int try = 0; try < 2 && (retention->keep_count || retention->keep_bytes); try++) {
		if (!rt_ledger_lock(&retention->ledger, wait))
			return;
		apply(retention, &update);
		if (rt_ledger_unlock(&retention->ledger))
			return;
	}
}

void rt_retention_open(struct rt_retention *retention, const char *stem,
		       const struct rt_output_config *config)
{
	const char *series = retention->series = basename(config->name);

	retention->keep_count = config->keep_count;
	retention->keep_bytes = config->keep_bytes;
	snprintf(retention->stem, PATH_MAX, "%s", stem);
	snprintf(retention->ledger.path, PATH_MAX, "%.*s.ringtrace-keep-%lx",
		 (int)(basename(stem) - stem), stem, rt_hash(series, strlen(series), geteuid()));
}

void rt_retention_begin(struct rt_retention *retention, bool trim)
{
	tell(retention, (struct update){ OPEN, .trim = trim });
}

void rt_retention_wait(struct rt_retention *retention, const char *path)
{
	if (retention->keep_bytes)
		tell(retention, (struct update){ OPEN, path, .trim = false });
}

/* An idle writer still reads the ledger now and then, as its share shrinks when others come. */
void rt_retention_grow(struct rt_retention *retention, const char *path, uint64_t written,
		       uint64_t size)
{
	if (size != retention->size ||
	    (retention->keep_bytes && rt_now() - retention->updated > RT_SECOND))
		tell(retention, (struct update){ OPEN, path, written, size, true });
}

void rt_retention_add(struct rt_retention *retention, const char *path)
{
	tell(retention, (struct update){ FINISHED, path, .trim = true });
}

uint64_t rt_retention_share(const struct rt_retention *retention)
{
	uint64_t writers = retention->ledger.totals.writers;

	return retention->keep_bytes && writers > 1 ? retention->keep_bytes / (2 * writers)
						    : UINT64_MAX;
}

/* The last of several writers reads the folder again, as their counts of open files are rough. */
void rt_retention_close(struct rt_retention *retention)
{
	struct rt_ledger *ledger = &retention->ledger;

	if (retention->updated && rt_ledger_lock(ledger, true)) {
		apply(retention, &(struct update){ ABSENT, "", .trim = false });
		if (ledger->totals.shared && rt_ledger_is_last_user(ledger)) {
			rescan(retention, NULL);
			enter(retention, &(struct update){ ABSENT, .trim = true });
		}
		rt_ledger_leave(ledger);
	}
	rt_ledger_close(ledger);
}
