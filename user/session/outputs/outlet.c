// SPDX-License-Identifier: MIT
/*
 * Takes a sink's segments from its queue to its target, by the states of enum rt_outlet. Whatever a
 * failure takes is counted, and told by the end of the cut file or by the next segment.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "nettrace/write/definitions.h"
#include "user/base/atomic.h"
#include "user/base/log.h"
#include "user/base/system.h"
#include "user/session/outputs/ending.h"
#include "user/session/outputs/sink.h"

/* A cut leaves this much of what was written: for the end, and a finisher's loss before that. */
#define CUT_ROOM (RT_MAX_ENDING + 128)
/* A frame of a steady flow holds this much time, unless it is full sooner. */
#define BATCH_NS RT_SECOND

/* The most that any session's end has for a collector. */
static const struct rt_stop_timeouts collector_timeouts = { 5 * RT_SECOND, 30 * RT_SECOND };

static struct rt_segment *segment_at(const struct rt_sink *sink, size_t index)
{
	return rt_fifo_at(&sink->segments, index);
}

/* All that is queued up to the end of the oldest segment. */
static struct nt_totals oldest_end(const struct rt_sink *sink)
{
	return segment_at(sink, 1) ? segment_at(sink, 1)->from : sink->taken;
}

static void put_preamble(struct rt_sink *sink, const struct rt_segment *segment)
{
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
}

static void pack_head(struct rt_sink *sink)
{
	struct rt_buffer packed = { .failed = sink->head.failed };

	sink->unpacked_head = sink->head.size;
	if (!rt_sink_packs(sink))
		return;
	rt_pack_start(&sink->packer, &packed, sink->head.data, sink->head.size);
	rt_buffer_free(&sink->head);
	sink->head = packed;
}

/* WAITING to WRITING, if there is a segment and the target has a descriptor for it. */
static bool begin_writing(struct rt_sink *sink, uint64_t ns)
{
	const struct rt_feed *feed = sink->output.feed;
	struct rt_queue *queue = &sink->queue;

	if (!segment_at(sink, 0) || (sink->target->open && !sink->target->open(sink, ns)))
		return false;
	/* An error makes the queue leave its ring. */
	if (!sink->why_plain && !queue->use_ring)
		queue->use_ring = !rt_queue_setup_ring(&queue->ring);
	put_preamble(sink, segment_at(sink, 0));
	if (sink->untold || sink->base)
		nt_put_loss(&sink->head, segment_at(sink, 0)->boundary.time, sink->untold);
	pack_head(sink);
	sink->output.bytes += sink->head.size;
	rt_queue_lead(queue, sink->head.data, sink->head.size);
	queue->offset = sink->base;
	queue->error = sink->head.failed ? -ENOMEM : 0;
	sink->kept = segment_at(sink, 0)->from;
	sink->outlet = RT_OUTLET_WRITING;
	if (feed->on_segment)
		feed->on_segment(feed->context, sink);
	return true;
}

/* Forgets the marks up to @position. The last of them is where a failure would cut. */
static void pass_marks(struct rt_sink *sink, uint64_t position)
{
	const struct nt_totals *mark;

	while ((mark = rt_fifo_at(&sink->marks, 0)) && mark->bytes <= position) {
		sink->kept = *mark;
		rt_fifo_remove(&sink->marks);
	}
}

static bool write_trailer(const struct rt_sink *sink, int fd, const struct rt_trailer *trailer)
{
	const struct rt_segment *next = segment_at(sink, 1);

	return !rt_end_cut_file(fd, rt_sink_packs(sink), trailer->offset,
				next ? next->boundary.time : rt_now(), trailer->lost,
				rt_strerror(trailer->cause));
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
	const struct rt_buffer *head = &sink->head;

	put_preamble(sink,
		     &(struct rt_segment){ sink->taken, { sink->output.feed->boundary.time, 0 } });
	pack_head(sink);
	return !head->failed && write(fd, head->data, head->size) == (ssize_t)head->size &&
	       write_trailer(sink, fd,
			     &(struct rt_trailer){ head->size, sink->untold + sink->dropped,
						   sink->output.error });
}

/* Throws away the oldest segment from its kept mark on. Later ones stand alone. */
static void discard_oldest(struct rt_sink *sink)
{
	struct nt_totals kept = sink->kept, end = oldest_end(sink);

	sink->output.events -= end.events - kept.events;
	sink->output.bytes -= end.bytes - kept.bytes;
	sink->untold += rt_totals_count(end) - rt_totals_count(kept);
	if (rt_sink_oldest_is_open(sink)) {
		sink->intake = RT_INTAKE_SHUT;
		rt_batch_clear(&sink->batch);
	}
	pass_marks(sink, end.bytes);
	sink->queue.written = end.bytes;
	rt_fifo_remove(&sink->segments);
}

/* The end goes over bytes that are on the disk already, so a full disk has room for it. */
static bool end_cut_file(struct rt_sink *sink)
{
	struct rt_queue *queue = &sink->queue;
	struct rt_trailer trailer = {
		.offset = sink->base + sink->head.size + sink->kept.bytes -
			  segment_at(sink, 0)->from.bytes,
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
	sink->trailer = (struct rt_trailer){ .offset = sink->queue.offset -
						       rt_whole_ending(rt_sink_packs(sink)).size };
	sink->untold = 0;
	rt_fifo_remove(&sink->segments);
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

/* WRITING to WAITING, from where the target may go on. */
static void finish_writing(struct rt_sink *sink)
{
	struct rt_queue *queue = &sink->queue;
	bool stored;

	rt_queue_cancel(queue);
	if (queue->in_flight)
		sink->head = (struct rt_buffer){ .size = sink->head.size }; /* the kernel's now */
	if (!queue->error)
		settle_whole(sink);
	/* One whose preamble was not written is untouched, and is tried again. */
	stored = !queue->error || (!queue->lead_size && !sink->head.failed && settle_cut(sink));
	sink->number += stored || !queue->seekable;
	if (!stored)
		sink->output.bytes -= sink->head.size;
	sink->outlet = RT_OUTLET_WAITING;
	sink->trouble = queue->error;
	sink->target->finish(sink, stored);
	rt_queue_lead(queue, NULL, 0);
	queue->limit = 0;
}

void rt_sink_fail(struct rt_sink *sink, int err)
{
	while (segment_at(sink, 0)) {
		sink->kept = segment_at(sink, 0)->from;
		discard_oldest(sink);
	}
	sink->intake = RT_INTAKE_SHUT;
	sink->outlet = RT_OUTLET_FAILED;
	sink->output.error = err;
}

static bool outlasts(const struct rt_stop_timeouts *timeout, uint64_t stalled, uint64_t in_all)
{
	return stalled > timeout->stalled || in_all > timeout->in_all;
}

/* A slow disk is waited for, as the program's own writes would be. */
static bool has_timed_out(struct rt_sink *sink)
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
	uint64_t spare = queue->seekable ? CUT_ROOM : 0;

	queue->limit = oldest_end(sink).bytes;
	queue->unhurried =
		queue->direct >= 0 && queue->use_ring && !ns && rt_sink_oldest_is_open(sink)
			? sink->output.feed->unhurried
			: 0;
	rt_queue_pump(queue, ns);
	pass_marks(sink, queue->written - MIN(spare, queue->written));
	if (!queue->error && (rt_queue_busy(queue) || rt_sink_oldest_is_open(sink)))
		return false;
	finish_writing(sink);
	return true;
}

/* A last segment tells of the loss that a failure has left untold. */
static void add_epilogue(struct rt_sink *sink)
{
	if (sink->output.feed->ended && !segment_at(sink, 0) && sink->trouble &&
	    (sink->untold || !sink->queue.seekable) && rt_sink_begin_segment(sink))
		rt_sink_end_segment(sink);
}

/* Goes on to the next state, waiting up to @ns. False if it cannot yet. */
static bool step(struct rt_sink *sink, uint64_t ns)
{
	switch (sink->outlet) {
	case RT_OUTLET_WAITING:
		add_epilogue(sink);
		return begin_writing(sink, ns);
	case RT_OUTLET_WRITING:
		return write_oldest(sink, ns);
	default:
		return false;
	}
}

static bool has_work(const struct rt_sink *sink)
{
	if (sink->outlet == RT_OUTLET_WRITING)
		return rt_queue_busy(&sink->queue) || sink->batch.size;
	return sink->outlet == RT_OUTLET_CONFIRMING || segment_at(sink, 0);
}

static void give_up(struct rt_sink *sink)
{
	int err = sink->trouble ?: -ETIMEDOUT;

	if (sink->outlet == RT_OUTLET_WRITING) {
		err = sink->queue.error = -ETIMEDOUT;
		finish_writing(sink);
	}
	rt_sink_fail(sink, err);
}

static uint64_t next_write(const struct rt_sink *sink)
{
	const struct rt_queue *queue = &sink->queue;
	uint64_t now = rt_now(), until = rt_queue_gathers_until(queue);

	if (sink->outlet != RT_OUTLET_WRITING)
		return segment_at(sink, 0) ? sink->retry - MIN(now, sink->retry) : RT_NEVER;
	/* A file takes a write whole, or else is failing. */
	if (!rt_queue_busy(queue) || (queue->seekable && rt_sink_is_open(sink) &&
				      !queue->lead_size && queue->submitted == queue->queued))
		return RT_NEVER;
	if (until)
		return until - MIN(now, until);
	/* Linux 6.1 cannot wait for a futex and a completion at once, so look again, ever later. */
	return 2 * RT_MS + now - queue->moved;
}

static uint64_t next_pump(const struct rt_sink *sink)
{
	uint64_t due = sink->batch.emptied + BATCH_NS, now = rt_now();

	return MIN(next_write(sink), sink->batch.size ? due - MIN(due, now) : RT_NEVER);
}

uint64_t rt_sink_pump(struct rt_output *output, uint64_t ns)
{
	struct rt_sink *sink = (struct rt_sink *)output;
	uint64_t before = sink->queue.written, unhurried = output->feed->unhurried;

	if (ns || !unhurried || unhurried >= sink->batch.emptied + BATCH_NS)
		rt_sink_pack_batch(sink);
	if (sink->target->poll && sink->outlet != RT_OUTLET_FAILED)
		sink->target->poll(sink, ns);
	while (step(sink, ns))
		if (sink->outlet != RT_OUTLET_WRITING)
			ns = 0; /* one wait, for one segment */
	if (ns && has_work(sink) && has_timed_out(sink))
		give_up(sink);
	output->flowing = sink->queue.written != before;
	/* A flush does not wait for an outage to end. */
	output->busy = has_work(sink) &&
		       (sink->outlet == RT_OUTLET_WRITING || output->feed->ended || !sink->trouble);
	return next_pump(sink);
}
