// SPDX-License-Identifier: MIT
#include "user/session/outputs/ending.h"

#include <errno.h>
#include <unistd.h>

#include "nettrace/write/definitions.h"

static struct rt_ending ending_of(bool packed, const void *data, size_t size)
{
	struct rt_ending ending;
	struct rt_buffer out = { .data = ending.bytes, .capacity = sizeof(ending.bytes) };

	(packed ? rt_put_stored : rt_put)(&out, data, size);
	ending.size = out.size;
	return ending;
}

struct rt_ending rt_whole_ending(bool packed)
{
	return ending_of(packed, &(uint32_t){ nt_block_header(NT_BLOCK_END, 0) }, sizeof(uint32_t));
}

int rt_end_cut_file(int fd, bool packed, uint64_t offset, uint64_t time, uint64_t lost,
		    const char *cause)
{
	uint8_t trailer[NT_MAX_TRAILER];
	struct rt_ending ending =
		ending_of(packed, trailer, nt_cut_trailer(trailer, time, lost, cause));
	ssize_t written = pwrite(fd, ending.bytes, ending.size, (off_t)offset);

	if (written != (ssize_t)ending.size)
		return written < 0 ? -errno : -ENOSPC;
	return ftruncate(fd, (off_t)(offset + ending.size)) ? -errno : 0;
}
