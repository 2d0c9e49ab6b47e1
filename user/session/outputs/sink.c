// SPDX-License-Identifier: MIT
#include "user/session/outputs/sink.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "nettrace/write/definitions.h"
#include "user/base/address.h"
#include "user/base/log.h"
#include "user/base/system.h"
#include "user/session/outputs/ending.h"
#include "user/session/outputs/path.h"
#include "user/session/outputs/probe.h"

#define WAIT_SLICE (100 * RT_MS)
#define STALLED RT_SECOND
/* While the flusher encodes, a write is started only for this much. */
#define BATCH (256 << 10)
/* Kept free in the queue for what ends a segment, and for what frames add to their bytes. */
#define RESERVE (16 << 10)
/* A queue holds a mark for every so many bytes, at most. */
#define BYTES_PER_MARK 128
/* Below 8 MB/s, tight compression takes less than a tenth of a CPU. */
#define SLOW_NS_PER_BYTE 125
/* A segment is full when it is within this share of its limit. */
#define SLACK_DIVISOR 32

static bool is_dropping(const struct rt_sink *sink)
{
	return sink->intake == RT_INTAKE_GAP || sink->intake == RT_INTAKE_SHUT;
}

static size_t room(const struct rt_sink *sink)
{
	const struct rt_queue *queue = &sink->queue;
	size_t marks = rt_fifo_count(&sink->marks);
	size_t used = MAX(queue->queued - queue->written, marks * BYTES_PER_MARK) +
		      sink->batch.size + RESERVE;

	return queue->capacity - MIN(used, queue->capacity);
}

static void enqueue(struct rt_sink *sink, const void *data, size_t size)
{
	rt_queue_put(&sink->queue, data, size);
	sink->taken.bytes += size;
	sink->output.bytes += size;
}

/* Its buffer was made large enough at the start. */
static void enqueue_frame(struct rt_sink *sink, const uint8_t *data, size_t size)
{
	struct rt_buffer *frame = &sink->packer.frame;
	bool slow = rt_now() - sink->batch.emptied > size * SLOW_NS_PER_BYTE;

	rt_buffer_clear(frame);
	rt_pack(&sink->packer, frame, data, size, slow ? RT_PACK_TIGHT : RT_PACK_FAST);
	enqueue(sink, frame->data, frame->size);
}

void rt_sink_pack_batch(struct rt_sink *sink)
{
	struct rt_batch *batch = &sink->batch;

	if (!batch->size)
		return;
	enqueue_frame(sink, batch->memory + batch->start, batch->size);
	rt_fifo_add(&sink->marks, sink->taken);
	rt_batch_clear(batch);
	batch->emptied = rt_now();
}

static void add_to_batch(struct rt_sink *sink, const uint8_t *data, size_t size)
{
	if (sink->batch.size + size > RT_FRAME_SIZE)
		rt_sink_pack_batch(sink);
	for (; size > RT_FRAME_SIZE; data += RT_FRAME_SIZE, size -= RT_FRAME_SIZE)
		enqueue_frame(sink, data, RT_FRAME_SIZE);
	rt_batch_add(&sink->batch, data, size);
}

static void put(struct rt_sink *sink, const void *data, size_t size, uint64_t events, uint64_t lost)
{
	if (rt_sink_packs(sink))
		add_to_batch(sink, data, size);
	else
		enqueue(sink, data, size);
	sink->unpacked += size;
	sink->taken.events += events;
	sink->taken.lost += lost;
	sink->output.events += events;
	sink->output.busy |= sink->outlet == RT_OUTLET_WRITING;
	if ((events || lost) && !rt_sink_packs(sink))
		rt_fifo_add(&sink->marks, sink->taken);
	/* A finisher can add to a pipe only if that has had all of the last commit. */
	if (!sink->queue.seekable)
		rt_sink_pack_batch(sink);
}

bool rt_sink_begin_segment(struct rt_sink *sink)
{
	struct rt_segment segment = { sink->taken, sink->output.feed->boundary };

	if (!rt_fifo_add(&sink->segments, segment))
		return false;
	sink->intake = RT_INTAKE_OPEN;
	sink->unpacked = 0;
	sink->schemas = segment.boundary.schemas;
	sink->cut_at = sink->rotate_ns ? segment.boundary.time + sink->rotate_ns : RT_NEVER;
	return true;
}

void rt_sink_end_segment(struct rt_sink *sink)
{
	struct rt_ending end = rt_whole_ending(rt_sink_packs(sink));

	rt_sink_pack_batch(sink);
	enqueue(sink, end.bytes, end.size);
	sink->output.busy |= sink->outlet == RT_OUTLET_WRITING;
	sink->intake = RT_INTAKE_BETWEEN;
}

/*
 * A full queue holds the flusher up if it is the only output, or the user asked to wait. A
 * collector, or one of several outputs, does so only while it takes bytes.
 */
static bool may_wait(const struct rt_sink *sink)
{
	const struct rt_feed *feed = sink->output.feed;

	if (sink->outlet != RT_OUTLET_WRITING || is_dropping(sink) ||
	    (feed->shared && !feed->waits))
		return false;
	return (!feed->shared && !sink->queue.remote) || rt_now() - sink->queue.moved < STALLED;
}

static bool make_room(struct rt_sink *sink, size_t size)
{
	if (size + RESERVE > sink->queue.capacity)
		return false;
	while (room(sink) < size && may_wait(sink))
		rt_sink_pump(&sink->output, WAIT_SLICE);
	return room(sink) >= size &&
	       (sink->intake == RT_INTAKE_OPEN ||
		(sink->intake == RT_INTAKE_BETWEEN && rt_sink_begin_segment(sink)));
}

static struct rt_due rotation_due(const struct rt_sink *sink)
{
	const struct rt_segment *segment =
		rt_fifo_at(&sink->segments, rt_fifo_count(&sink->segments) - 1);
	uint64_t limit = sink->rotate_bytes, used;

	if (sink->intake == RT_INTAKE_BETWEEN ||
	    rt_totals_count(sink->taken) == rt_totals_count(segment->from))
		return (struct rt_due){ RT_NEVER, limit ?: RT_NEVER };
	/* Schemas that outgrow the limit must leave room for events. */
	used = sink->taken.bytes + sink->batch.size - segment->from.bytes +
	       MIN(segment->boundary.schemas + RT_USUAL_HEADER, limit / 2);
	return (struct rt_due){
		.time = sink->cut_at,
		.room = !limit				       ? RT_NEVER
			: used + limit / SLACK_DIVISOR < limit ? limit - used
							       : 0,
	};
}

static void write_block(struct rt_output *output, const void *block, size_t size)
{
	struct rt_sink *sink = (struct rt_sink *)output;
	const struct rt_feed *feed = output->feed;

	if (sink->redacts)
		block = rt_redact(&sink->redactor, block, &size);
	if (!block || !make_room(sink, size)) {
		sink->intake = rt_sink_is_open(sink) ? RT_INTAKE_GAP : RT_INTAKE_SHUT;
		sink->dropped += rt_totals_count(feed->block);
		return;
	}
	put(sink, block, size, feed->block.events, feed->block.lost);
	sink->schemas = feed->schemas.size;
	/* Only once it is compressed does a batch show whether the segment is full. */
	if (sink->batch.size && !rotation_due(sink).room)
		rt_sink_pack_batch(sink);
	if (sink->outlet == RT_OUTLET_WRITING &&
	    sink->queue.queued - sink->queue.written >=
		    (sink->queue.unhurried ? 2 * RT_QUEUE_BULK : BATCH) &&
	    (sink->queue.seekable || !feed->on_segment))
		rt_sink_pump(output, 0);
}

/* At a boundary: writes the count of what was dropped, and the schemas that were among it. */
static void resume(struct rt_sink *sink)
{
	const struct rt_feed *feed = sink->output.feed;
	struct rt_buffer blocks = { 0 };

	if (sink->intake == RT_INTAKE_SHUT && !sink->dropped) {
		sink->intake = RT_INTAKE_BETWEEN;
		return;
	}
	if (sink->intake == RT_INTAKE_SHUT && !rt_sink_begin_segment(sink))
		return;
	nt_put_loss(&blocks, feed->boundary.time, sink->dropped);
	blocks.failed |= !feed->ended && feed->schemas.failed;
	if (!feed->ended && sink->schemas < feed->schemas.size)
		rt_put(&blocks, feed->schemas.data + sink->schemas,
		       feed->schemas.size - sink->schemas);
	sink->intake = blocks.failed || blocks.size > room(sink) + RESERVE / 2 ? RT_INTAKE_GAP
									       : RT_INTAKE_OPEN;
	if (sink->intake == RT_INTAKE_OPEN) {
		put(sink, blocks.data, blocks.size, 0, sink->dropped);
		sink->schemas = feed->schemas.size;
		sink->dropped = 0;
	}
	rt_buffer_free(&blocks);
}

static bool can_resume(const struct rt_sink *sink)
{
	return sink->outlet != RT_OUTLET_FAILED && room(sink) >= sink->queue.capacity / 2;
}

static struct rt_due due(struct rt_output *output)
{
	struct rt_sink *sink = (struct rt_sink *)output;

	/* It is as urgent as a full segment, since all that comes before the boundary is lost. */
	if (is_dropping(sink))
		return can_resume(sink) ? (struct rt_due){ 0 }
					: (struct rt_due){ RT_NEVER, RT_NEVER };
	return rotation_due(sink);
}

static void boundary(struct rt_output *output, bool is_due)
{
	struct rt_sink *sink = (struct rt_sink *)output;

	if (is_due && is_dropping(sink))
		resume(sink);
	else if (is_due)
		rt_sink_end_segment(sink);
}

static void end(struct rt_output *output)
{
	struct rt_sink *sink = (struct rt_sink *)output;

	sink->retry = 0;
	if (is_dropping(sink) && sink->outlet != RT_OUTLET_FAILED)
		resume(sink);
	if (rt_sink_is_open(sink))
		rt_sink_end_segment(sink);
	rt_sink_pump(output, 0);
}

bool rt_sink_keep_alive(struct rt_sink *sink)
{
	uint32_t empty = nt_block_header(NT_BLOCK_THREAD, 0);

	if (rt_sink_is_open(sink))
		put(sink, &empty, sizeof(empty), 0, 0);
	return rt_sink_is_open(sink);
}

static void close_sink(struct rt_output *output)
{
	struct rt_sink *sink = (struct rt_sink *)output;

	if (!output->error && (sink->dropped || sink->untold))
		output->error = rt_fail(-ENOMEM, "cannot finish %.500s: out of memory", sink->path);
	sink->target->close(sink);
	rt_queue_cancel(&sink->queue);
	rt_queue_close(&sink->queue);
	if (!sink->queue.in_flight)
		rt_buffer_free(&sink->head);
	rt_vector_free(&sink->segments.all);
	rt_vector_free(&sink->marks.all);
	rt_redactor_free(&sink->redactor);
	rt_packer_free(&sink->packer);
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

int rt_sink_pack_as(struct rt_sink *sink, const char *name)
{
	struct rt_queue *queue = &sink->queue;

	if (!rt_path_is_packed(name))
		return 0;
	if (!rt_buffer_reserve(&sink->packer.frame, RT_FRAME_SIZE + RESERVE / 2))
		return rt_fail(-ENOMEM, "cannot start the trace: out of memory");
	queue->capacity -= RT_BATCH_MEMORY;
	sink->batch.memory = queue->buffer + queue->capacity;
	return rt_packer_check(name);
}

int rt_sink_open(struct rt_sink **sink, const struct rt_feed *feed,
		 const struct rt_output_config *config, bool forked, size_t capacity)
{
	if (rt_is_stream(config->name))
		return rt_link_open(sink, feed, config, capacity);
	if (config->rotate_ms || config->rotate_bytes)
		return rt_series_open(sink, feed, config, forked);
	return rt_single_open(sink, feed, config->name, forked);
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
