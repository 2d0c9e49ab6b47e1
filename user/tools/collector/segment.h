/* SPDX-License-Identifier: MIT */
/*
 * Passes over a segment's file, plain or compressed. Only a few run at once, and the others wait,
 * so that zstd's memory does not grow with the senders. Each returns an ingest result or -errno.
 */
#pragma once

#include "nettrace/read/read.h"

bool rt_segment_is_packed(int fd);
/* From a plain trace's first bytes: a reader to ask for the header, and in any case to close. */
int rt_segment_header(const uint8_t *data, size_t size, struct nt_reader **reader);

/* Whether it is one whole trace of at most @limit bytes. */
int rt_segment_check(int fd, uint64_t limit);
/* RT_STORED_BEFORE if the two hold the same trace, however compressed; or RT_DIFFERENT. */
int rt_segment_compare(int fd, int other);
int rt_segment_pack(int fd, int to);
/*
 * Ends a plain trace after its last whole block, saying @cause in it. RT_SOUND if it was whole,
 * RT_UNFINISHED if it is now, and RT_NOT_A_TRACE if not even its header is there.
 */
int rt_segment_mend(int fd, const char *cause);
