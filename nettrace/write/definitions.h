/* SPDX-License-Identifier: MIT */
/* The writer's encodings of all that is not an event: header, metadata, threads, stacks. */
#pragma once

#include "nettrace/rows.h"
#include "user/base/buffer.h"

static inline uint32_t nt_block_header(enum nt_block kind, size_t size)
{
	return (uint32_t)kind << 24 | size;
}

/* Whatever is put between these two becomes a block. */
size_t nt_begin_block(struct rt_buffer *out);
void nt_end_block(struct rt_buffer *out, size_t begin, enum nt_block kind);

struct nt_date {
	uint16_t year, month, weekday, day, hour, minute, second, millisecond;
};

/* Unlike gmtime_r(), takes no lock that the child of a fork may find held. */
struct nt_date nt_date(const struct timespec *utc);

void nt_put_header(struct rt_buffer *out, const struct nt_header *header);
/* A metadata row's part after its size and id. */
void nt_put_schema(struct rt_buffer *out, const struct nt_schema *schema);
/* Ids that are both zero, and an empty @name, are left out. */
void nt_put_thread(struct rt_buffer *out, uint32_t index, uint32_t pid, uint32_t tid,
		   const char *name);
void nt_put_stack(struct rt_buffer *out, const uint64_t *stack, size_t depth, bool narrow);
/* Blocks that tell of @lost events, and make readers forget threads, as at a boundary. */
void nt_put_loss(struct rt_buffer *out, uint64_t time, uint64_t lost);
