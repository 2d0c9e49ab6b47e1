// SPDX-License-Identifier: MIT
/* Takes a sink's segments from its queue to its target, and accounts for those that fail. */
#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "nettrace/write/definitions.h"
#include "ring/clock.h"
#include "user/base/log.h"
#include "user/session/outputs/sink.h"

/* The most that any session's end has for a collector. */
static const struct rt_stop_timeouts collector_timeouts = { 5 * RT_SECOND, 30 * RT_SECOND };

static struct rt_segment *segment_at(const struct rt_sink *sink, size_t index)
{
	return rt_fifo_at(&sink->segments, struct rt_segment, index);
}

/* All that is queued up to the end of the oldest segment. */
static struct nt_totals oldest_end(const struct rt_sink *sink)
{
	return segment_at(sink, 1) ? segment_at(sink, 1)->from : sink->taken;
}

static bool oldest_is_open(const struct rt_sink *sink)
{
	return sink->open && !segment_at(sink, 1);
}

static void put_head(struct rt_sink *sink)
{
	const struct rt_segment *segment = segment_at(sink, 0);
	char writes[256];
	struct nt_key keys[] = {
		{ "ringtrace.Writes", sink->why_plain ? writes : "io_uring" },
		{ RT_KEY_SERIES, sink->series },
		{ RT_KEY_FILE, basename(sink->path) },
	};
	struct rt_preamble preamble = { segment->boundary, sink->number + 1,
					rt_totals_count(segment->from) - sink->untold, keys,
					sink->series ? 3 : 1 };

	if (sink->queue.remote && sink->trouble && sink->number)
		keys[preamble.key_count++] = (struct nt_key){ NT_KEY_EARLIER, NT_EARLIER_UNSURE };
	snprintf(writes, sizeof(writes), "plain: %s", sink->why_plain ?: "");
	rt_buffer_clear(&sink->head);
	if (!sink->base)
		rt_preamble_put(&sink->head, sink->output.feed, &preamble);
	if (sink->untold || sink->base)
		nt_put_loss(&sink->head, segment->boundary.time, sink->untold);
}

static bool begin_writing(struct rt_sink *sink, uint64_t ns)
{
	const struct rt_feed *feed = sink->output.feed;
	struct rt_queue *queue = &sink->queue;

	if (sink->target->open && !sink->target->open(sink, ns))
		return false;
	/* An error makes the queue leave its ring. */
	if (!sink->why_plain && !queue->use_ring)
		queue->use_ring = !rt_queue_setup_ring(&queue->ring);
	put_head(sink);
	rt_queue_lead(queue, sink->head.data, sink->head.size);
	queue->offset = sink->base;
	queue->error = sink->head.failed ? -ENOMEM : 0;
	sink->kept = segment_at(sink, 0)->from;
	sink->writing = true;
	if (feed->on_segment)
		feed->on_segment(feed->context, sink);
	return true;
}

/* Forgets the marks up to @position. The last of them is where a failure would cut. */
static void pass_marks(struct rt_sink *sink, uint64_t position)
{
	const struct nt_totals *mark;

	while ((mark = rt_fifo_at(&sink->marks, struct nt_totals, 0)) && mark->bytes <= position) {
		sink->kept = *mark;
		rt_fifo_remove(&sink->marks, sizeof(*mark));
	}
}

static uint64_t offset_of(const struct rt_sink *sink, uint64_t position)
{
	return sink->base + sink->head.size + position - segment_at(sink, 0)->from.bytes;
}

static bool write_trailer(const struct rt_sink *sink, int fd, const struct rt_trailer *trailer)
{
	const struct rt_segment *next = segment_at(sink, 1);
	uint8_t bytes[NT_MAX_TRAILER];
	ssize_t size = (ssize_t)nt_cut_trailer(bytes, next ? next->boundary.time : rt_now(),
					       trailer->lost, rt_strerror(trailer->cause));

	return pwrite(fd, bytes, size, (off_t)trailer->offset) == size &&
	       !ftruncate(fd, (off_t)trailer->offset + size);
}

void rt_sink_amend(struct rt_sink *sink, int fd)
{
	struct rt_trailer trailer = sink->trailer;

	trailer.lost += sink->untold + sink->dropped;
	trailer.cause = trailer.cause ?: sink->output.error;
	if (trailer.offset)
		write_trailer(sink, fd, &trailer);
}

bool rt_sink_write_postscript(struct rt_sink *sink, int fd)
{
	const struct rt_feed *feed = sink->output.feed;
	const struct nt_key keys[] = { { RT_KEY_SERIES, sink->series },
				       { RT_KEY_FILE, basename(sink->path) } };
	struct rt_preamble preamble = { { feed->boundary.time, 0 },
					sink->number + 1,
					rt_totals_count(sink->taken) - sink->untold,
					keys,
					2 };
	struct rt_buffer head = { 0 };
	bool written;

	rt_preamble_put(&head, feed, &preamble);
	written = !head.failed && write(fd, head.data, head.size) == (ssize_t)head.size &&
		  write_trailer(sink, fd,
				&(struct rt_trailer){ .offset = head.size,
						      .lost = sink->untold + sink->dropped,
						      .cause = sink->output.error });
	rt_buffer_free(&head);
	return written;
}

/* Throws away the oldest segment from its kept mark on. Later ones stand alone. */
static void discard_oldest(struct rt_sink *sink)
{
	struct nt_totals kept = sink->kept, end = oldest_end(sink);

	sink->output.events -= end.events - kept.events;
	sink->output.bytes -= end.bytes - kept.bytes;
	sink->untold += rt_totals_count(end) - rt_totals_count(kept);
	if (oldest_is_open(sink)) {
		sink->open = false;
		sink->dropping = true;
	}
	pass_marks(sink, end.bytes);
	rt_queue_skip(&sink->queue, end.bytes);
	rt_fifo_remove(&sink->segments, sizeof(struct rt_segment));
}

/* The end goes over bytes that are on the disk already, so a full disk has room for it. */
static bool end_cut_file(struct rt_sink *sink)
{
	struct rt_queue *queue = &sink->queue;
	struct rt_trailer trailer = {
		.offset = offset_of(sink, sink->kept.bytes),
		.lost = rt_totals_count(oldest_end(sink)) - rt_totals_count(sink->kept),
		.cause = queue->error,
	};

	if (!rt_queue_has_its_file(queue) || !write_trailer(sink, queue->fd, &trailer))
		return false;
	sink->trailer = trailer;
	return true;
}

static void settle_whole(struct rt_sink *sink)
{
	pass_marks(sink, sink->queue.written);
	sink->trailer = (struct rt_trailer){ .offset = sink->queue.offset - sizeof(uint32_t) };
	sink->untold = 0;
	rt_fifo_remove(&sink->segments, sizeof(struct rt_segment));
}

/* Returns whether the target keeps a part. A file's end tells of the rest; else the next does. */
static bool settle_cut(struct rt_sink *sink)
{
	bool ended;

	if (!sink->queue.seekable) {
		pass_marks(sink, sink->queue.written);
		sink->untold = 0; /* the preamble has told it */
		discard_oldest(sink);
		return true;
	}
	ended = end_cut_file(sink);
	if (!ended)
		sink->kept = segment_at(sink, 0)->from;
	discard_oldest(sink);
	if (ended)
		sink->untold = 0;
	return ended;
}

static void finish_writing(struct rt_sink *sink)
{
	struct rt_queue *queue = &sink->queue;

	rt_queue_cancel(queue);
	if (queue->in_flight)
		sink->head = (struct rt_buffer){ .size = sink->head.size }; /* the kernel's now */
	if (!queue->error)
		settle_whole(sink);
	/* One whose preamble was not written is untouched, and is tried again. */
	sink->stored =
		!queue->error || (!queue->lead_size && !sink->head.failed && settle_cut(sink));
	sink->number += sink->stored || !queue->seekable;
	if (!sink->stored)
		sink->output.bytes -= sink->head.size;
	sink->writing = false;
	sink->trouble = queue->error;
	sink->target->finish(sink);
	rt_queue_lead(queue, NULL, 0);
	queue->limit = 0;
}

void rt_sink_fail(struct rt_sink *sink, int err)
{
	while (segment_at(sink, 0)) {
		sink->kept = segment_at(sink, 0)->from;
		discard_oldest(sink);
	}
	sink->dropping = true;
	sink->unsettled = false;
	sink->output.error = err;
}

static bool outlasts(const struct rt_stop_timeouts *timeout, uint64_t stalled, uint64_t in_all)
{
	return stalled > timeout->stalled || in_all > timeout->in_all;
}

/* A slow disk is waited for, as the program's own writes would be. */
static bool is_outwaited(struct rt_sink *sink)
{
	const struct rt_stop_timeouts *timeout =
		rt_atomic_load(&sink->output.feed->timeout, RELAXED);
	uint64_t now = rt_now(), stalled;

	if (!timeout || sink->queue.seekable)
		return false;
	sink->waiting_since = sink->waiting_since ?: now;
	if (!sink->queue.remote)
		return outlasts(timeout, now - sink->queue.moved, now - sink->waiting_since);
	stalled = now - MAX(sink->queue.moved, sink->waiting_since);
	return outlasts(timeout, stalled, now - sink->waiting_since) ||
	       outlasts(&collector_timeouts, stalled, now - sink->waiting_since);
}

/* Returns whether the oldest segment is done with. */
static bool write_oldest(struct rt_sink *sink, uint64_t ns)
{
	struct rt_queue *queue = &sink->queue;
	uint64_t spare = queue->seekable ? NT_MAX_TRAILER : 0;

	queue->limit = oldest_end(sink).bytes;
	rt_queue_pump(queue, ns);
	pass_marks(sink, queue->written - MIN(spare, queue->written));
	if (!queue->error && (rt_queue_busy(queue) || oldest_is_open(sink)))
		return false;
	finish_writing(sink);
	return true;
}

static bool has_work(const struct rt_sink *sink)
{
	return sink->writing ? rt_queue_busy(&sink->queue) : segment_at(sink, 0) || sink->unsettled;
}

static void give_up(struct rt_sink *sink)
{
	int err = sink->writing ? -ETIMEDOUT : sink->trouble ?: -ETIMEDOUT;

	if (sink->writing) {
		sink->queue.error = err;
		finish_writing(sink);
	}
	rt_sink_fail(sink, err);
}

/* A last segment tells of the loss that a failure has left untold. */
static void add_epilogue(struct rt_sink *sink)
{
	if (sink->ending && !sink->output.error && !segment_at(sink, 0) && sink->trouble &&
	    (sink->untold || !sink->queue.seekable) && rt_sink_begin_segment(sink))
		rt_sink_end_segment(sink);
}

static uint64_t next_pump(const struct rt_sink *sink)
{
	const struct rt_queue *queue = &sink->queue;
	uint64_t now = rt_now();

	if (!sink->writing)
		return segment_at(sink, 0) ? sink->retry - MIN(now, sink->retry) : RT_NEVER;
	/* A file takes a write whole, or else is failing. */
	if (!rt_queue_busy(queue) || (queue->seekable && sink->open && !queue->lead_size &&
				      queue->submitted == queue->queued))
		return RT_NEVER;
	/* Linux 6.1 cannot wait for a futex and a completion at once, so look again, ever later. */
	return 2 * RT_MS + now - queue->moved;
}

uint64_t rt_sink_pump(struct rt_output *output, uint64_t ns)
{
	struct rt_sink *sink = (struct rt_sink *)output;
	uint64_t before = sink->queue.written;

	if (sink->target->poll_once && !output->error)
		sink->target->poll_once(sink, ns);
	for (; add_epilogue(sink), segment_at(sink, 0); ns = 0) {
		if (!sink->writing && begin_writing(sink, ns))
			output->bytes += sink->head.size;
		if (!sink->writing || !write_oldest(sink, ns))
			break;
	}
	if (ns && has_work(sink) && is_outwaited(sink))
		give_up(sink);
	output->flowing = sink->queue.written != before;
	/* A flush does not wait for an outage to end. */
	output->busy = has_work(sink) && (sink->writing || sink->ending || !sink->trouble);
	return next_pump(sink);
}
