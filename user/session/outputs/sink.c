// SPDX-License-Identifier: MIT
#include "user/session/outputs/sink.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "nettrace/write/definitions.h"
#include "ring/clock.h"
#include "user/base/log.h"
#include "user/session/outputs/probe.h"

#define WAIT_SLICE (100 * RT_MS)
#define STALLED RT_SECOND
/* While the flusher encodes, a write is started only for this much. */
#define BATCH (256 << 10)
/* Kept free in the queue for what ends a segment. */
#define RESERVE (16 << 10)
/* A queue holds a mark for every so many bytes, at most. */
#define BYTES_PER_MARK 128
/* A segment is full when it is within this share of its limit. */
#define SLACK_DIVISOR 32

static size_t room(const struct rt_sink *sink)
{
	const struct rt_queue *queue = &sink->queue;
	size_t marks = rt_fifo_count(&sink->marks, struct nt_totals);
	size_t used = MAX(queue->queued - queue->written, marks * BYTES_PER_MARK) + RESERVE;

	return queue->capacity - MIN(used, queue->capacity);
}

static void put(struct rt_sink *sink, const void *data, size_t size, uint64_t events, uint64_t lost)
{
	rt_queue_put(&sink->queue, data, size);
	sink->taken.bytes += size;
	sink->taken.events += events;
	sink->taken.lost += lost;
	sink->output.bytes += size;
	sink->output.events += events;
	sink->output.busy |= sink->writing;
	if (events || lost)
		rt_fifo_add(&sink->marks, &sink->taken, sizeof(sink->taken));
}

bool rt_sink_begin_segment(struct rt_sink *sink)
{
	struct rt_segment segment = { sink->taken, sink->output.feed->boundary };

	sink->open = rt_fifo_add(&sink->segments, &segment, sizeof(segment));
	sink->schemas = segment.boundary.schemas;
	sink->cut_wanted = false;
	return sink->open;
}

void rt_sink_end_segment(struct rt_sink *sink)
{
	uint32_t end = nt_block_header(NT_BLOCK_END, 0);

	put(sink, &end, sizeof(end), 0, 0);
	sink->open = false;
}

/* Alone, or where the user asked to wait, it holds the flusher up; for a collector, not for long.
 */
static bool may_wait(const struct rt_sink *sink)
{
	const struct rt_feed *feed = sink->output.feed;

	if (!sink->writing || sink->dropping || (feed->shared && !feed->waits))
		return false;
	return (!feed->shared && !sink->queue.remote) || rt_now() - sink->queue.moved < STALLED;
}

static bool make_room(struct rt_sink *sink, size_t size)
{
	if (size + RESERVE > sink->queue.capacity)
		return false;
	while (room(sink) < size && may_wait(sink))
		rt_sink_pump(&sink->output, WAIT_SLICE);
	return room(sink) >= size && !sink->dropping && (sink->open || rt_sink_begin_segment(sink));
}

static void write_block(struct rt_output *output, const void *block, size_t size)
{
	struct rt_sink *sink = (struct rt_sink *)output;
	const struct rt_feed *feed = output->feed;
	uint64_t count = rt_totals_count(feed->totals) - sink->seen;
	uint64_t events = feed->totals.events - sink->seen_events;

	sink->seen += count;
	sink->seen_events += events;
	if (sink->redacts)
		block = rt_redact(&sink->redactor, block, &size);
	if (!block || sink->dropping || !make_room(sink, size)) {
		sink->dropping = true;
		sink->dropped += count;
		return;
	}
	put(sink, block, size, events, count - events);
	sink->schemas = feed->schemas.size;
	if (sink->writing && sink->queue.queued - sink->queue.written >= BATCH &&
	    (sink->queue.seekable || !feed->on_segment))
		rt_sink_pump(output, 0);
}

/* At a boundary: tells what was dropped, and of the schemas among it. */
static void resume(struct rt_sink *sink)
{
	const struct rt_feed *feed = sink->output.feed;
	struct rt_buffer blocks = { 0 };

	sink->dropping = false;
	if (!sink->open && !sink->dropped)
		return;
	sink->dropping = !sink->open && !rt_sink_begin_segment(sink);
	nt_put_loss(&blocks, feed->boundary.time, sink->dropped);
	blocks.failed |= !sink->ending && feed->schemas.failed;
	if (!sink->ending && sink->schemas < feed->schemas.size)
		rt_put(&blocks, feed->schemas.data + sink->schemas,
		       feed->schemas.size - sink->schemas);
	sink->dropping |= blocks.failed || blocks.size > room(sink) + RESERVE / 2;
	if (!sink->dropping) {
		put(sink, blocks.data, blocks.size, 0, sink->dropped);
		sink->schemas = feed->schemas.size;
		sink->dropped = 0;
	}
	rt_buffer_free(&blocks);
}

static bool can_resume(const struct rt_sink *sink)
{
	return !sink->output.error && room(sink) >= sink->queue.capacity / 2;
}

static struct rt_due rotation_due(const struct rt_sink *sink)
{
	const struct rt_segment *segment =
		rt_fifo_at(&sink->segments, struct rt_segment, rt_sink_segments(sink) - 1);
	uint64_t limit = sink->rotate_bytes, used;

	if (!sink->open || rt_totals_count(sink->taken) == rt_totals_count(segment->from))
		return (struct rt_due){ RT_NEVER, limit ?: RT_NEVER };
	/* Schemas that outgrow the limit must leave room for events. */
	used = sink->taken.bytes - segment->from.bytes +
	       MIN(segment->boundary.schemas + RT_USUAL_HEADER, limit / 2);
	return (struct rt_due){
		.time = sink->cut_wanted  ? 0
			: sink->rotate_ns ? segment->boundary.time + sink->rotate_ns
					  : RT_NEVER,
		.room = !limit				       ? RT_NEVER
			: used + limit / SLACK_DIVISOR < limit ? limit - used
							       : 0,
	};
}

static struct rt_due due(struct rt_output *output)
{
	struct rt_sink *sink = (struct rt_sink *)output;

	/* It is as urgent as a full segment, since all that comes before the boundary is lost. */
	if (sink->dropping)
		return can_resume(sink) ? (struct rt_due){ 0 }
					: (struct rt_due){ RT_NEVER, RT_NEVER };
	return rotation_due(sink);
}

static void boundary(struct rt_output *output, bool is_due)
{
	struct rt_sink *sink = (struct rt_sink *)output;

	if (is_due && sink->dropping)
		resume(sink);
	else if (is_due)
		rt_sink_end_segment(sink);
}

static void end(struct rt_output *output)
{
	struct rt_sink *sink = (struct rt_sink *)output;

	sink->ending = true;
	sink->retry = 0;
	if (sink->dropping && !output->error)
		resume(sink);
	if (sink->open)
		rt_sink_end_segment(sink);
	rt_sink_pump(output, 0);
}

bool rt_sink_nudge(struct rt_sink *sink)
{
	uint32_t empty = nt_block_header(NT_BLOCK_THREAD, 0);

	if (sink->open)
		put(sink, &empty, sizeof(empty), 0, 0);
	return sink->open;
}

static void release(struct rt_sink *sink)
{
	rt_queue_cancel(&sink->queue);
	rt_queue_close(&sink->queue);
	if (!sink->queue.in_flight)
		rt_buffer_free(&sink->head);
	rt_buffer_free(&sink->segments.items);
	rt_buffer_free(&sink->marks.items);
	rt_redactor_free(&sink->redactor);
}

static void close_sink(struct rt_output *output)
{
	struct rt_sink *sink = (struct rt_sink *)output;

	if (!output->error && (sink->dropped || sink->untold))
		output->error = rt_fail(-ENOMEM, "cannot finish %.500s: out of memory", sink->path);
	sink->target->close(sink);
	release(sink);
}

static const struct rt_output_ops ops = {
	write_block, due, boundary, rt_sink_pump, end, close_sink
};

void *rt_sink_new(size_t size, const struct rt_target_ops *target, const struct rt_feed *feed,
		  size_t capacity)
{
	struct rt_sink *sink = calloc(1, size);

	if (!sink || rt_queue_open(&sink->queue, capacity)) {
		free(sink);
		rt_log(RINGTRACE_ERROR, "cannot map the output's buffer; raise the memory limit");
		return NULL;
	}
	sink->output = (struct rt_output){ .ops = &ops, .feed = feed };
	sink->target = target;
	sink->why_plain =
		feed->exposed
			? "close_range is refused, so the program could close the ring; allow that system call"
			: rt_try_io_uring(&sink->queue.ring);
	sink->queue.use_ring = !sink->why_plain;
	if (sink->why_plain)
		rt_log(RINGTRACE_INFO, "io_uring falls back to plain: %s", sink->why_plain);
	return sink;
}

int rt_sink_start(struct rt_sink *sink)
{
	if (!rt_sink_begin_segment(sink))
		return rt_fail(-ENOMEM, "cannot start the trace: out of memory");
	if (sink->output.live)
		return 0;
	do
		rt_sink_pump(&sink->output, WAIT_SLICE);
	while (rt_queue_busy(&sink->queue));
	return sink->trouble;
}

const char *rt_sink_remedy(int err)
{
	switch (err) {
	case -EPIPE:
		return "its reader has gone";
	case -ETIMEDOUT:
		return "its reader has stalled or is too slow";
	case -EBADF:
		return "the program closed it; allow the close_range system call, which keeps our descriptors apart";
	case -EFBIG:
		return "raise the file size limit (ulimit -f)";
	case -ENOMEM:
		return "raise the memory limit";
	case -EMFILE:
		return "raise the limit on files (ulimit -n)";
	case -ENOENT:
		return "create its folder first";
	case -EACCES:
	case -EROFS:
		return "choose a folder that you can write";
	default:
		return "free some space or choose another path";
	}
}
