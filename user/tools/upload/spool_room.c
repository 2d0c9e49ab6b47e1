// SPDX-License-Identifier: MIT
/* Keeps the spool within its size: packs segments, drops them, and leaves stubs in their place. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/files.h"
#include "user/base/log.h"
#include "user/base/system.h"
#include "user/tools/upload/spool_files.h"

#define DRAFT ".ringtrace-packing"
/* Stubs outlast segments while they take less than this part of the spool. */
#define STUBS_SHARE 16

/* Writes @file whole or not at all, with the time that keeps its place in the order. */
static bool store(struct rt_spool *spool, const struct rt_spool_file *file,
		  const struct rt_buffer *bytes)
{
	int fd = openat(spool->folder, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
			0600);
	bool stored = fd >= 0 && !bytes->failed && !rt_write_all(fd, bytes->data, bytes->size) &&
		      !futimens(fd, (struct timespec[]){ file->written, file->written }) &&
		      !fsync(fd) && !renameat(spool->folder, DRAFT, spool->folder, file->name);

	if (fd >= 0)
		close(fd);
	if (!stored)
		unlinkat(spool->folder, DRAFT, 0);
	return stored;
}

/* On a full disk a segment stays plain, and is packed as it is sent. */
static void pack(struct rt_spool *spool, struct rt_spool_file *file)
{
	struct rt_spool_file result = *file;
	struct rt_buffer packed = { 0 };
	struct rt_spooled segment;

	if (!rt_spooled_open(&segment, spool->path, file->name))
		return;
	memcpy(strchr(result.name, '\0'), ".zst", sizeof(".zst"));
	if (!rt_spooled_pack(&segment, &packed) && store(spool, &result, &packed)) {
		unlink(segment.path);
		result.size = packed.size;
		*file = result;
	}
	rt_buffer_free(&packed);
	rt_spooled_close(&segment);
}

static struct rt_spool_file stub_of(const struct rt_spool_file *file, unsigned long number)
{
	struct rt_spool_file stub = { .written = file->written };

	snprintf(stub.name, sizeof(stub.name), "%.*s.%04lu.nettrace" RT_STUB,
		 (int)strcspn(file->name, "."), file->name, number);
	return stub;
}

/*
 * Readers of a store count a gap between two segments as loss, so only a stream's first stub and
 * its latest are needed. On a full disk there is room once the segment is closed.
 */
static void leave_stub(struct rt_spool *spool, struct rt_spool_file *file,
		       const struct rt_buffer *bytes)
{
	unsigned long number = rt_spooled_file_number(file->name);

	*file = stub_of(file, number);
	if (!store(spool, file, bytes))
		return;
	/* If it replaces the one before, it takes no more room. */
	if (number <= 2 || unlinkat(spool->folder, stub_of(file, number - 1).name, 0))
		file->size = bytes->size;
}

static void log_dropped(struct rt_spool *spool, const struct rt_spooled *segment, uint64_t events)
{
	spool->dropped_events += events;
	rt_log(RINGTRACE_WARNING,
	       "the spool is full: dropped segment %lu of %s, and lost %" PRIu64
	       " events; raise --spool-max to outlast longer outages",
	       segment->number, segment->stream, events);
}

/* Leaves in @file what has taken its place. */
static void drop(struct rt_spool *spool, struct rt_spool_file *file)
{
	struct rt_buffer stub = { 0 };
	struct rt_spooled segment;
	uint64_t events;
	bool gone;

	if (!rt_spooled_open(&segment, spool->path, file->name))
		return;
	events = rt_spooled_make_stub(&segment, &stub, "a full spool dropped it");
	gone = !unlink(segment.path);
	if (gone && !is_refused(file))
		log_dropped(spool, &segment, events);
	rt_spooled_close(&segment);
	if (gone)
		leave_stub(spool, file, &stub);
	rt_buffer_free(&stub);
}

static void make_room(struct rt_spool *spool)
{
	uint64_t bytes = 0, stubs = 0;

	rt_each(file, &spool->files) {
		bytes += file->size;
		stubs += rt_spooled_is_stub(file->name) ? file->size : 0;
	}
	rt_each(file, &spool->files) {
		if (bytes <= spool->max_bytes)
			break;
		bytes -= file->size;
		if (!rt_spooled_is_stub(file->name)) {
			drop(spool, file);
		} else if (stubs > spool->max_bytes / STUBS_SHARE) {
			unlinkat(spool->folder, file->name, 0);
			stubs -= file->size;
			file->size = 0;
		}
		bytes += file->size;
	}
}

void rt_spool_poll(struct rt_spool *spool)
{
	if (rt_now() < spool->due || flock(spool->folder, LOCK_EX | LOCK_NB))
		return;
	rt_spool_list(spool, "");
	rt_each(file, &spool->files)
		if (!rt_spooled_is_packed(file->name) && !rt_spooled_is_stub(file->name) &&
		    !is_refused(file) && !rt_spool_is_anothers(spool, file))
			pack(spool, file);
	make_room(spool);
	flock(spool->folder, LOCK_UN);
	/* Half a millisecond for each file is a hundred times what listing it takes. */
	spool->due = rt_now() + 250 * RT_MS + rt_count(&spool->files) * RT_MS / 2;
}

/* A recorder that was stopped may hold the lock for good. */
static bool lock_folder(const struct rt_spool *spool)
{
	for (int try = 0; try < 1000; try++, usleep(1000))
		if (!flock(spool->folder, LOCK_EX | LOCK_NB))
			return true;
	return false;
}

uint64_t rt_spool_set_aside(struct rt_spool *spool, struct rt_spooled *segment, bool with_stub)
{
	char path[PATH_MAX + sizeof(RT_REFUSED_ENDING)];
	struct rt_buffer stub = { 0 };
	uint64_t events = rt_spooled_make_stub(segment, &stub, "its server refused it");
	struct rt_spool_file file = { 0 };
	struct stat status;

	snprintf(path, sizeof(path), "%s" RT_REFUSED_ENDING, segment->path);
	snprintf(file.name, sizeof(file.name), "%s", basename(segment->path));
	/* The folder's lock guards the draft too. */
	if (with_stub && !fstat(segment->fd, &status) && lock_folder(spool)) {
		file.written = status.st_mtim;
		leave_stub(spool, &file, &stub);
		flock(spool->folder, LOCK_UN);
	}
	rename(segment->path, path);
	rt_buffer_free(&stub);
	return events;
}
