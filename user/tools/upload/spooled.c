// SPDX-License-Identifier: MIT
#include "user/tools/upload/spooled.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nettrace/write/cut.h"
#include "nettrace/write/definitions.h"
#include "nettrace/write/writer.h"
#include "user/session/outputs/packer.h"

/* A session locks its new file within this time, so an older empty one is left over. */
#define CLAIM_SECONDS 60

bool rt_spooled_is_packed(const char *name)
{
	return strstr(basename(name), ".zst");
}

bool rt_spooled_is_stub(const char *name)
{
	return strstr(basename(name), RT_STUB);
}

unsigned long rt_spooled_file_number(const char *name)
{
	return strtoul(strchr(basename(name), '.') + 1, NULL, 10);
}

static int map(struct rt_spooled *segment)
{
	struct stat file;
	void *bytes;

	if (segment->bytes)
		munmap(segment->bytes, segment->size);
	segment->bytes = NULL;
	bytes = fstat(segment->fd, &file)
			? MAP_FAILED
			: mmap(NULL, file.st_size, PROT_READ, MAP_SHARED, segment->fd, 0);
	if (bytes == MAP_FAILED)
		return -errno;
	segment->bytes = bytes;
	segment->size = file.st_size;
	return 0;
}

/* Its recorder may have been killed. One that got no further than the header held no event. */
static bool finish(struct rt_spooled *segment)
{
	struct nt_cut cut = { 0 };

	nt_cut_follow(&cut, segment->bytes, segment->size);
	if (cut.ended && !cut.damaged)
		return true;
	if (!cut.whole)
		unlink(segment->path);
	return cut.whole && !nt_cut_mend(&cut, segment->fd, "its recorder was killed") &&
	       !map(segment);
}

static bool lock(struct rt_spooled *segment)
{
	struct stat opened, named;

	if (fstat(segment->fd, &opened))
		return false;
	if (!opened.st_size && time(NULL) - opened.st_mtime < CLAIM_SECONDS)
		return false;
	/* Another recorder may have finished with it between our open and our lock. */
	if (flock(segment->fd, LOCK_EX | LOCK_NB) || stat(segment->path, &named))
		return false;
	if (!named.st_size)
		unlink(segment->path);
	return named.st_size;
}

static bool read_names(struct rt_spooled *segment)
{
	const struct rt_input *input = rt_trace_add(&segment->trace, segment->path);

	if (!input)
		return false;
	segment->host = rt_input_key(input, "ringtrace.Host") ?: "";
	segment->program = rt_input_key(input, "ringtrace.Program") ?: "";
	segment->stream = rt_input_key(input, "ringtrace.Stream") ?: "";
	segment->number = strtoul(rt_input_key(input, "ringtrace.Segment") ?: "1", NULL, 10);
	return true;
}

bool rt_spooled_open(struct rt_spooled *segment, const char *folder, const char *name)
{
	*segment = (struct rt_spooled){ 0 };
	snprintf(segment->path, sizeof(segment->path), "%s/%s", folder, name);
	segment->fd = open(segment->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	if (segment->fd < 0)
		return false;
	if (lock(segment) && !map(segment) && (rt_spooled_is_packed(name) || finish(segment)) &&
	    read_names(segment))
		return true;
	rt_spooled_close(segment);
	return false;
}

void rt_spooled_close(struct rt_spooled *segment)
{
	rt_trace_close(&segment->trace);
	if (segment->bytes)
		munmap(segment->bytes, segment->size);
	close(segment->fd);
}

int rt_spooled_pack(const struct rt_spooled *segment, struct rt_buffer *packed)
{
	struct rt_packer packer = { 0 };

	rt_pack(&packer, packed, segment->bytes, segment->size, RT_PACK_WELL);
	rt_packer_free(&packer);
	return packed->failed ? -ENOMEM : 0;
}

uint64_t rt_spooled_make_stub(struct rt_spooled *segment, struct rt_buffer *stub, const char *cause)
{
	const struct nt_read_header *own = &segment->trace.inputs[0]->header;
	struct nt_header header = { .start = own->start,
				    .start_utc = own->start_utc,
				    .keys = own->keys,
				    .key_count = own->key_count };
	uint8_t trailer[NT_MAX_TRAILER];
	uint64_t events;

	nt_put_header(stub, &header);
	while (rt_trace_next(&segment->trace))
		continue;
	events = segment->trace.events;
	rt_put(stub, trailer,
	       nt_cut_trailer(trailer, header.start + 1, events + segment->trace.lost, cause));
	return events;
}
