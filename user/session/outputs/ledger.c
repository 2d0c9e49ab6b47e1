// SPDX-License-Identifier: MIT
#include "user/session/outputs/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/system.h"
#include "user/session/outputs/private_file.h"

#define QUEUE sizeof(struct rt_ledger_totals) /* where it begins */
#define FIXED offsetof(struct rt_ledger_file, name)
#define FIRST_REST_US 100
#define LONGEST_REST_US 20000

/* The bytes that are locked. The kernel frees the locks of a process that dies. */
enum {
	MUTEX,
	USERS
};

static int set_lock(const struct rt_ledger *ledger, off_t byte, short type)
{
	struct flock range = { .l_type = type, .l_start = byte, .l_len = 1 };

	return ledger->in_memory || !fcntl(ledger->fd, F_OFD_SETLK, &range) ? 0 : -errno;
}

/* The program may have closed the descriptor, and given its number to a file of its own. */
static bool has_its_file(const struct rt_ledger *ledger, struct stat *found)
{
	return ledger->inode && !fstat(ledger->fd, found) && found->st_dev == ledger->device &&
	       found->st_ino == ledger->inode;
}

void rt_ledger_close(struct rt_ledger *ledger)
{
	struct stat found;

	if (has_its_file(ledger, &found))
		close(ledger->fd);
	ledger->inode = 0;
	ledger->joined = ledger->failed = false;
}

static void move_to_memory(struct rt_ledger *ledger)
{
	rt_ledger_close(ledger);
	ledger->in_memory = true;
}

/* It says what to delete, so it must be one that nobody else can write. */
static bool open_file(struct rt_ledger *ledger)
{
	int fd = ledger->in_memory ? memfd_create("ringtrace-keep", MFD_CLOEXEC)
				   : open(ledger->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
					  RT_PRIVATE_MODE);
	struct stat found;

	if (fd < 0)
		return false;
	if (fstat(fd, &found) ||
	    (!ledger->in_memory && (!S_ISREG(found.st_mode) || found.st_uid != geteuid() ||
				    found.st_nlink > 1 || found.st_mode & (S_IWGRP | S_IWOTH)))) {
		close(fd);
		return false;
	}
	ledger->fd = fd;
	ledger->device = found.st_dev;
	ledger->inode = found.st_ino;
	return true;
}

static int try_lock(struct rt_ledger *ledger)
{
	struct stat found;
	int err;

	if (!has_its_file(ledger, &found))
		rt_ledger_close(ledger);
	if (!ledger->inode && !open_file(ledger))
		return -EIO;
	err = set_lock(ledger, MUTEX, F_WRLCK);
	if (err || ledger->in_memory || (has_its_file(ledger, &found) && found.st_nlink))
		return err;
	rt_ledger_close(ledger); /* its last user has removed it */
	return -EAGAIN;
}

bool rt_ledger_is_last_user(struct rt_ledger *ledger)
{
	return !set_lock(ledger, USERS, F_WRLCK);
}

/* One that has no user is a dead process's, and the folder may have changed since. */
static void load(struct rt_ledger *ledger)
{
	bool stale = !ledger->joined && rt_ledger_is_last_user(ledger);

	if (stale || pread(ledger->fd, &ledger->totals, QUEUE, 0) != QUEUE)
		ledger->totals = (struct rt_ledger_totals){ 0 };
	ledger->stored = ledger->totals;
	if (ledger->joined)
		return;
	ledger->totals.shared = !stale;
	ledger->joined = !set_lock(ledger, USERS, F_RDLCK);
}

bool rt_ledger_lock(struct rt_ledger *ledger, bool wait)
{
	uint64_t deadline = rt_now() + RT_SECOND;
	int err;

	for (unsigned rest = FIRST_REST_US; (err = try_lock(ledger)) == -EAGAIN;
	     rest = MIN(2 * rest, LONGEST_REST_US)) {
		if (!wait)
			return false;
		if (rt_now() > deadline)
			break; /* its holder may be stopped */
		usleep(rest);
	}
	if (err && !ledger->in_memory) {
		move_to_memory(ledger);
		err = try_lock(ledger);
	}
	if (!err)
		load(ledger);
	return !err;
}

static void store(struct rt_ledger *ledger, const void *data, size_t size, uint64_t offset)
{
	ledger->failed |= pwrite(ledger->fd, data, size, (off_t)offset) != (ssize_t)size;
}

bool rt_ledger_unlock(struct rt_ledger *ledger)
{
	if (memcmp(&ledger->totals, &ledger->stored, QUEUE) != 0)
		store(ledger, &ledger->totals, QUEUE, 0);
	if (!ledger->failed) {
		set_lock(ledger, MUTEX, F_UNLCK);
		return true;
	}
	/* On a full disk, when deleting matters most. */
	if (!ledger->in_memory)
		unlink(ledger->path);
	move_to_memory(ledger);
	return false;
}

void rt_ledger_leave(struct rt_ledger *ledger)
{
	if (!ledger->in_memory && rt_ledger_is_last_user(ledger))
		unlink(ledger->path);
	/* Not left to close(): a forked child may share the descriptor. */
	set_lock(ledger, USERS, F_UNLCK);
	rt_ledger_unlock(ledger);
}

void rt_ledger_clear(struct rt_ledger *ledger)
{
	ledger->totals = (struct rt_ledger_totals){ .shared = ledger->totals.shared };
	ledger->failed |= ftruncate(ledger->fd, 0) != 0;
}

void rt_ledger_push(struct rt_ledger *ledger, const struct rt_ledger_file *file)
{
	store(ledger, file, FIXED + file->length, QUEUE + ledger->totals.end);
	ledger->totals.end += ledger->failed ? 0 : FIXED + file->length;
}

bool rt_ledger_pop(struct rt_ledger *ledger, struct rt_ledger_file *file, bool spared)
{
	struct rt_ledger_totals *totals = &ledger->totals;
	ssize_t size = totals->first < totals->end ? pread(ledger->fd, file, sizeof(*file),
							   (off_t)(QUEUE + totals->first))
						   : 0;

	if (size <= (ssize_t)FIXED || file->length > MIN(size - FIXED, NAME_MAX) ||
	    (spared && totals->first + FIXED + file->length >= totals->end))
		return false;
	file->name[file->length] = '\0';
	totals->first += FIXED + file->length;
	return true;
}
