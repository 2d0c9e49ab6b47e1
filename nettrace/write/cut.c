// SPDX-License-Identifier: MIT
#include "nettrace/write/cut.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "nettrace/write/writer.h"
#include "user/base/cursor.h"

#define SIGNATURE 20
#define BLOCK_HEADER 4

static uint64_t number_at(const uint8_t *data, size_t width)
{
	struct rt_cursor in = rt_cursor(data, width);

	return rt_take_uint(&in, width);
}

static size_t block_size(const uint8_t *head)
{
	return BLOCK_HEADER + number_at(head, 3);
}

static void end_block(struct nt_cut *cut)
{
	const uint8_t kind = cut->head[3], *body = cut->head + BLOCK_HEADER;
	size_t size = block_size(cut->head) - BLOCK_HEADER;

	cut->damaged = (kind == NT_BLOCK_TRACE) != !cut->whole;
	cut->ended = kind == NT_BLOCK_END || cut->damaged;
	if (cut->ended)
		return;
	cut->whole = cut->offset;
	if (kind == NT_BLOCK_TRACE && size >= 24) /* the date, then the start */
		cut->time = number_at(body + 16, 8);
	else if (kind == NT_BLOCK_EVENT && size >= NT_EVENT_BLOCK_HEADER)
		cut->time = MAX(cut->time, number_at(body + 12, 8));
	else if (kind == NT_BLOCK_SEQUENCE_POINT && size >= 8)
		cut->time = MAX(cut->time, number_at(body, 8));
}

/* Takes some of @size bytes, but none past the signature, a block's size, or the block. */
static size_t step(struct nt_cut *cut, const uint8_t *data, size_t size)
{
	size_t seen;

	if (cut->offset < SIGNATURE) {
		size = MIN(size, SIGNATURE - cut->offset);
		cut->offset += size;
		return size;
	}
	seen = cut->offset - MAX(cut->whole, SIGNATURE);
	size = MIN(size, (seen < BLOCK_HEADER ? BLOCK_HEADER : block_size(cut->head)) - seen);
	if (seen < sizeof(cut->head))
		memcpy(cut->head + seen, data, MIN(size, sizeof(cut->head) - seen));
	cut->offset += size;
	if (seen + size == block_size(cut->head))
		end_block(cut);
	return size;
}

size_t nt_cut_follow(struct nt_cut *cut, const uint8_t *data, size_t size)
{
	size_t taken = 0;

	while (taken < size && !cut->ended)
		taken += step(cut, data + taken, size - taken);
	return taken;
}

size_t nt_header_size(const uint8_t *data, size_t size)
{
	if (size < SIGNATURE + BLOCK_HEADER)
		return SIGNATURE + BLOCK_HEADER;
	return SIGNATURE + block_size(data + SIGNATURE);
}

int nt_cut_mend(const struct nt_cut *cut, int fd, const char *cause)
{
	uint8_t trailer[NT_MAX_TRAILER];
	ssize_t size = nt_cut_trailer(trailer, cut->time, 0, cause);
	ssize_t written = ftruncate(fd, cut->whole) ?: pwrite(fd, trailer, size, cut->whole);
	int err = written == size ? 0 : written < 0 ? -errno : -ENOSPC;

	return err && ftruncate(fd, cut->whole) ? -errno : err;
}
