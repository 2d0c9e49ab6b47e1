/* SPDX-License-Identifier: MIT */
/* A trace's bytes, from a file or a pipe, and unpacked if they start with zstd's magic. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <zstd.h>

struct rt_source;

struct rt_progress {
	uint64_t done;	/* in the file's own bytes, packed or not */
	uint64_t total; /* 0 for a pipe */
};

static inline bool rt_is_zstd_magic(uint32_t magic)
{
	return magic == ZSTD_MAGICNUMBER ||
	       (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

/* Neither reads anything. A descriptor stays the caller's, and is read from where it stands. */
int rt_source_open(struct rt_source **source, const char *path);
int rt_source_open_fd(struct rt_source **source, int fd);
void rt_source_close(struct rt_source *source);

/*
 * For struct nt_source. Returns what a pipe has, and waits only if that is nothing. Damaged zstd
 * data gives -EBADMSG, too large a window -EFBIG, and a cut before any output -ENODATA.
 */
ssize_t rt_source_read(void *source, void *data, size_t size);
/* Once that gives no more: zstd's error, also -ENODATA for any cut; 0 if the disk has failed. */
int rt_source_fault(const struct rt_source *source);
/* Before the first read. */
void rt_source_limit_window(struct rt_source *source, int log);
struct rt_progress rt_source_progress(const struct rt_source *source);

/*
 * A second source for the same bytes, from their start; close it first. A pipe is copied to a
 * nameless file in TMPDIR for both, or gives -ESPIPE if over a megabyte was read already.
 */
int rt_source_reopen(struct rt_source *source, struct rt_source **again);
