/* SPDX-License-Identifier: MIT */
/*
 * The blocks that wait to become a compressed file's next frame. A pass has too few to compress
 * well, yet its rings are freed at once. So they wait in memory that a finisher has too: in one of
 * two halves, of which the one that the last commit names is added to, but never begun anew.
 */
#pragma once

#include <string.h>

#include "user/session/outputs/packer.h"

#define RT_BATCH_MEMORY (2 * RT_FRAME_SIZE)

struct rt_batch {
	uint8_t *memory;  /* NULL unless the output is compressed */
	size_t start;	  /* of the half that is being filled */
	size_t size;	  /* in it */
	size_t committed; /* the start of the half that the last commit names */
	uint64_t emptied; /* when it last was */
};

/* There must be room. */
static inline void rt_batch_add(struct rt_batch *batch, const void *data, size_t size)
{
	memcpy(batch->memory + batch->start + batch->size, data, size);
	batch->size += size;
}

static inline void rt_batch_clear(struct rt_batch *batch)
{
	batch->start = RT_FRAME_SIZE - batch->committed;
	batch->size = 0;
}
