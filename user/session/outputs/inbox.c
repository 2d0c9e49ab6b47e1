// SPDX-License-Identifier: MIT
#include "user/session/outputs/inbox.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "nettrace/write/definitions.h"
#include "user/base/atomic.h"
#include "user/base/log.h"
#include "user/base/system.h"

/* A flusher that waits for room looks this often for its session's end. */
#define WAIT_SLICE (50 * RT_MS)

struct inbox_output {
	struct rt_output output;
	struct rt_inbox *inbox;
};

static struct rt_inbox *inbox_of(struct rt_output *output)
{
	return ((struct inbox_output *)output)->inbox;
}

void rt_inbox_init(struct rt_inbox *inbox)
{
	*inbox = (struct rt_inbox){ .first = &inbox->start,
				    .last = &inbox->start,
				    .reading = &inbox->start };
}

static void free_before(struct rt_inbox *inbox, const struct rt_inbox_block *end)
{
	while (inbox->first != end) {
		struct rt_inbox_block *block = inbox->first;

		inbox->first = block->next;
		if (block != &inbox->start)
			free(block);
	}
}

void rt_inbox_free(struct rt_inbox *inbox)
{
	free_before(inbox, NULL);
}

bool rt_inbox_is_full(const struct rt_inbox *inbox)
{
	return rt_atomic_load(&inbox->size, RELAXED) >= RT_INBOX_SIZE;
}

static void end_with(struct rt_output *output, int err)
{
	struct rt_inbox *inbox = inbox_of(output);

	if (inbox->ended)
		return;
	output->error = inbox->error = err;
	rt_atomic_store(&inbox->ended, true, RELEASE); /* to rt_inbox_read() */
	rt_bell_ring(&inbox->filled);
}

static void put(struct rt_output *output, const void *data, size_t size)
{
	struct rt_inbox *inbox = inbox_of(output);
	struct rt_inbox_block *block = inbox->ended ? NULL : malloc(sizeof(*block) + size);

	if (!block) {
		end_with(output, -ENOMEM);
		return;
	}
	*block = (struct rt_inbox_block){ NULL, size, memcpy(block + 1, data, size) };
	__atomic_fetch_add(&inbox->size, size, __ATOMIC_RELAXED);
	rt_atomic_store(&inbox->last->next, block, RELEASE); /* to has_bytes() */
	inbox->last = block;
	output->events = output->feed->totals.events;
	output->bytes += size;
	rt_bell_ring(&inbox->filled);
}

static uint64_t pump(struct rt_output *output, uint64_t ns)
{
	struct rt_inbox *inbox = inbox_of(output);

	(void)ns;
	free_before(inbox, rt_atomic_load(&inbox->reading, ACQUIRE));
	return RT_NEVER;
}

static void write_block(struct rt_output *output, const void *block, size_t size)
{
	struct rt_inbox *inbox = inbox_of(output);

	while (rt_inbox_is_full(inbox) && !rt_atomic_load(&output->feed->timeout, RELAXED)) {
		rt_bell_arm(&inbox->emptied);
		if (rt_inbox_is_full(inbox))
			rt_bell_sleep(&inbox->emptied, WAIT_SLICE);
	}
	pump(output, 0);
	put(output, block, size);
}

static void end(struct rt_output *output)
{
	put(output, &(uint32_t){ nt_block_header(NT_BLOCK_END, 0) }, sizeof(uint32_t));
}

static void close_output(struct rt_output *output)
{
	end_with(output, 0);
}

struct rt_output *rt_inbox_open(void *inbox, const struct rt_feed *feed)
{
	static const struct rt_output_ops ops = {
		.write = write_block, .pump = pump, .end = end, .close = close_output
	};
	struct inbox_output *made = malloc(sizeof(*made));
	struct rt_buffer preamble = { 0 };

	if (!made)
		return rt_fail(NULL, "cannot start a listener: out of memory");
	*made = (struct inbox_output){ { .ops = &ops, .feed = feed, .live = true }, inbox };
	rt_preamble_put(&preamble, feed,
			&(struct rt_preamble){ .boundary = feed->boundary, .number = 1 });
	if (preamble.failed)
		end_with(&made->output, -ENOMEM);
	put(&made->output, preamble.data, preamble.size);
	rt_buffer_free(&preamble);
	return &made->output;
}

static bool has_bytes(struct rt_inbox *inbox)
{
	struct rt_inbox_block *next;

	if (inbox->offset < inbox->reading->size)
		return true;
	next = rt_atomic_load(&inbox->reading->next, ACQUIRE);
	if (!next)
		return false;
	inbox->offset = 0;
	rt_atomic_store(&inbox->reading, next, RELEASE); /* to pump() */
	if (__atomic_sub_fetch(&inbox->size, next->size, __ATOMIC_RELAXED) < RT_INBOX_SIZE)
		rt_bell_ring(&inbox->emptied);
	return true;
}

static bool is_ready(struct rt_inbox *inbox)
{
	return has_bytes(inbox) || rt_atomic_load(&inbox->ended, ACQUIRE);
}

bool rt_inbox_wait(struct rt_inbox *inbox, uint64_t deadline)
{
	while (!is_ready(inbox)) {
		uint64_t now = rt_now();

		if (now >= deadline)
			return false;
		rt_bell_arm(&inbox->filled);
		if (!is_ready(inbox))
			rt_bell_sleep(&inbox->filled, MIN(deadline - now, 3600 * RT_SECOND));
	}
	return true;
}

ssize_t rt_inbox_read(struct rt_inbox *inbox, void *data, size_t size)
{
	rt_inbox_wait(inbox, RT_NEVER);
	if (!has_bytes(inbox))
		return inbox->error;
	size = MIN(size, inbox->reading->size - inbox->offset);
	memcpy(data, inbox->reading->data + inbox->offset, size);
	inbox->offset += size;
	return (ssize_t)size;
}
