// SPDX-License-Identifier: MIT
#include "user/sinks/sink.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ring/clock.h"
#include "user/session/log.h"
#include "user/session/probe.h"
#include "user/sinks/path.h"

#define WAIT_SLICE (100 * RING_MS)
/* While the flusher encodes, a write is started only for this much. */
#define BATCH (256 << 10)
#define SOCKET_BUFFER (1 << 20)

static int open_queue(struct rt_sink *sink, size_t capacity)
{
	struct rt_queue *queue = &sink->queue;
	int err;

	queue->capacity = capacity;
	queue->exposed = sink->exposed && queue->fd != STDOUT_FILENO;
	sink->why_plain =
		sink->exposed
			? "close_range is refused, so the program could close the ring; allow that system call"
			: rt_try_io_uring(&queue->ring);
	queue->use_ring = !sink->why_plain;
	err = rt_queue_open(queue);
	if (!err)
		return 0;
	rt_sink_close(sink);
	return rt_fail(err, "cannot map the output's buffer: %s; raise the memory limit",
		       rt_strerror(err));
}

int rt_sink_open(struct rt_sink *sink, const char *output, bool forked)
{
	struct rt_queue *queue = &sink->queue;

	queue->fd = rt_path_open(output, forked, sink->path, &queue->seekable);
	return queue->fd < 0 ? queue->fd : open_queue(sink, RT_QUEUE_CAPACITY);
}

int rt_sink_open_connection(struct rt_sink *sink, const char *name, int fd, size_t capacity)
{
	snprintf(sink->path, sizeof(sink->path), "%s", name);
	sink->queue.fd = fd;
	sink->queue.connected = true;
	/* The kernel cuts this down to net.core.wmem_max. */
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ (int)MIN(capacity / 8, SOCKET_BUFFER) },
		   sizeof(int));
	return open_queue(sink, capacity);
}

void rt_sink_open_failed(struct rt_sink *sink, int err)
{
	sink->queue = (struct rt_queue){ .fd = -1, .error = err };
	sink->kept = (struct nt_totals){ 0 };
	sink->mark_count = 0;
	sink->reported = true;
}

/* The end goes over bytes that are on the disk already, so a full disk has room for it. */
static void end_file(struct rt_sink *sink)
{
	uint8_t trailer[NT_MAX_TRAILER];
	off_t at = (off_t)sink->kept.bytes;
	ssize_t size = (ssize_t)nt_cut_trailer(trailer, ring_now(),
					       rt_sink_totals(sink).lost - sink->kept.lost,
					       rt_strerror(sink->queue.error));

	if (sink->queue.seekable && at && rt_queue_has_its_file(&sink->queue) &&
	    pwrite(sink->queue.fd, trailer, size, at) == size)
		(void)!ftruncate(sink->queue.fd, at + size);
}

static const char *remedy(int err)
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
	default:
		return "free some space or choose another path";
	}
}

static void take_stock(struct rt_sink *sink)
{
	int err = sink->queue.error;
	uint64_t room = sink->queue.seekable ? NT_MAX_TRAILER : 0;

	for (; sink->mark_count; sink->mark_count--, sink->first_mark++) {
		const struct nt_totals *mark = &sink->marks[sink->first_mark % RT_SINK_MARKS];

		/* The first is the header's, which is never cut off. */
		if (mark->bytes + (sink->kept.bytes ? room : 0) > sink->queue.written)
			break;
		sink->kept = *mark;
	}
	if (!err || sink->reported)
		return;
	sink->reported = true;
	if (sink->queue.connected) {
		rt_log(RINGTRACE_WARNING, "%.500s is cut short: %s", sink->path,
		       remedy(err == -ETIMEDOUT ? err : -EPIPE));
		shutdown(sink->queue.fd, SHUT_RDWR);
		return;
	}
	end_file(sink);
	rt_log(RINGTRACE_ERROR, "cannot write %.500s: %s; %s. Later events are counted as lost",
	       strcmp(sink->path, "-") ? sink->path : "standard output", rt_strerror(err),
	       remedy(err));
}

static void wait_for_write(struct rt_sink *sink)
{
	struct rt_queue *queue = &sink->queue;
	const struct rt_patience *patience;

	rt_queue_pump(queue, WAIT_SLICE);
	patience = ring_load(&sink->patience, RELAXED);
	/* A slow disk is waited for, as the program's own writes would be. */
	if (rt_queue_busy(queue) && !queue->seekable && patience) {
		uint64_t now = ring_now();

		sink->waiting_since = sink->waiting_since ?: now;
		if (now - queue->moved > patience->stalled ||
		    now - sink->waiting_since > patience->in_all)
			queue->error = -ETIMEDOUT;
	}
	take_stock(sink);
}

void rt_sink_write(void *context, const void *data, size_t size, const struct nt_totals *totals)
{
	struct rt_sink *sink = context;
	struct rt_queue *queue = &sink->queue;

	sink->given = *totals;
	for (size_t done = 0, taken; done < size && !queue->error; done += taken) {
		taken = rt_queue_put(queue, (const uint8_t *)data + done, size - done);
		if (!taken)
			wait_for_write(sink);
	}
	if (!queue->error && sink->mark_count < RT_SINK_MARKS)
		sink->marks[(sink->first_mark + sink->mark_count++) % RT_SINK_MARKS] = *totals;
	if (queue->queued - queue->written >= BATCH)
		rt_sink_pump(sink);
}

uint64_t rt_sink_pump(struct rt_sink *sink)
{
	struct rt_queue *queue = &sink->queue;

	rt_queue_pump(queue, 0);
	take_stock(sink);
	/* A file takes a write whole, or else is failing. */
	if (!rt_queue_busy(queue) || (queue->seekable && queue->submitted == queue->queued))
		return UINT64_MAX;
	/* Linux 6.1 cannot wait for a futex and a completion at once, so look again, ever later. */
	return 2 * RING_MS + ring_now() - queue->moved;
}

bool rt_sink_feed(struct rt_sink *sink)
{
	struct rt_queue *queue = &sink->queue;
	uint64_t before = queue->written;

	if (!queue->seekable && rt_queue_busy(queue))
		rt_queue_pump(queue, RING_MS);
	return queue->written != before;
}

int rt_sink_flush(struct rt_sink *sink)
{
	while (rt_queue_busy(&sink->queue))
		wait_for_write(sink);
	return sink->queue.error;
}

void rt_sink_close(struct rt_sink *sink)
{
	rt_queue_close(&sink->queue);
	if (sink->queue.error)
		end_file(sink); /* again, with the final count */
	/* The reader waits for the end of the stream, whoever else has the descriptor. */
	if (sink->queue.connected)
		shutdown(sink->queue.fd, SHUT_RDWR);
	/* A network file system may save its error for now. */
	if (strcmp(sink->path, "-") != 0 && rt_queue_has_its_file(&sink->queue) &&
	    close(sink->queue.fd) && !sink->queue.error)
		sink->queue.error = rt_fail(-errno, "cannot finish %.500s: %s; %s", sink->path,
					    rt_strerror(-errno), remedy(-errno));
}

struct nt_totals rt_sink_totals(const struct rt_sink *sink)
{
	struct nt_totals totals = sink->queue.error ? sink->kept : sink->given;

	totals.lost = sink->given.lost + sink->given.events - totals.events;
	return totals;
}
