// SPDX-License-Identifier: MIT
/* The memory of blocks. It is used again, as fresh pages would cost more than the decoding. */
#include "nettrace/read/blocks.h"

#include <stdlib.h>

#define MAX_SPARE (64 << 20)

size_t nt_block_cost(const struct nt_read_block *block)
{
	return sizeof(*block) + (1ul << block->order) + block->entries.bytes.capacity;
}

struct nt_read_block *nt_new_block(struct nt_reader *reader, size_t size)
{
	unsigned order = 64 - __builtin_clzll(size + NT_BLOCK_SLACK);
	struct nt_read_block *block = reader->spare[order];

	if (block) {
		reader->spare[order] = block->next;
		reader->spare_size -= nt_block_cost(block);
		rt_buffer_clear(&block->entries.bytes);
		return block;
	}
	block = malloc(sizeof(*block) + (1ul << order));
	if (block)
		*block = (struct nt_read_block){ .order = order };
	else
		nt_reader_fail(reader, -ENOMEM);
	return block;
}

static void free_block(struct nt_read_block *block)
{
	rt_vector_free(&block->entries);
	free(block);
}

void nt_release_block(struct nt_reader *reader, struct nt_read_block *block)
{
	if (reader->spare_size + nt_block_cost(block) > MAX_SPARE) {
		free_block(block);
		return;
	}
	reader->spare_size += nt_block_cost(block);
	block->next = reader->spare[block->order];
	reader->spare[block->order] = block;
}

void nt_free_spare_blocks(struct nt_reader *reader)
{
	for (size_t order = 0; order < NT_BLOCK_ORDERS; order++) {
		for (struct nt_read_block *block; (block = reader->spare[order]);) {
			reader->spare[order] = block->next;
			free_block(block);
		}
	}
}

bool nt_prepare_entry(struct nt_reader *reader, struct nt_read_block *block, bool starts_run)
{
	uint32_t index = rt_count(&block->entries);

	if (!rt_buffer_reserve(&block->entries.bytes, sizeof(struct nt_read_event)) ||
	    ((starts_run || !index) && !rt_push(&reader->run_starts, index)))
		return nt_reader_fail(reader, -ENOMEM);
	return true;
}
