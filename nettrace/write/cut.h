/* SPDX-License-Identifier: MIT */
/* Follows a version 6 trace's blocks, to find its end, or its last whole block if it is cut. */
#pragma once

#include "nettrace/format.h"

/* Zero it before the trace's first byte. The signature is the caller's to check. */
struct nt_cut {
	uint64_t offset; /* of the next byte */
	uint64_t whole;	 /* where the last whole block ends, not counting the end marker; or 0 */
	uint64_t time;	 /* the latest that those blocks tell, in ticks */
	bool ended;	 /* at the end marker, or at damage */
	bool damaged;
	uint8_t head[28]; /* the current block's first bytes, as far as its times */
};

/* Takes the next bytes, and returns how many belong to this trace: all, until it has ended. */
size_t nt_cut_follow(struct nt_cut *cut, const uint8_t *data, size_t size);
/* Ends the file at @cut->whole, which is not 0, with a trailer that gives @cause. 0 or -errno. */
int nt_cut_mend(const struct nt_cut *cut, int fd, const char *cause);

/* The size of the signature and the trace block, as far as a trace's first @size bytes tell. */
size_t nt_header_size(const uint8_t *data, size_t size);
