// SPDX-License-Identifier: MIT
/*
 * A target of one segment: a file, a pipe, standard output or a client's connection. After a
 * failure a connection is hung up, and a file is given an end that says so, which keeps it
 * readable.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/session/outputs/path.h"
#include "user/session/outputs/sink.h"

#define SOCKET_BUFFER (1 << 20)

static void finish(struct rt_sink *sink, bool stored)
{
	int err = sink->queue.error;

	(void)stored;
	/* The reader waits for the end of the stream, whoever else has the descriptor. */
	if (sink->queue.connected)
		shutdown(sink->queue.fd, SHUT_RDWR);
	if (!err)
		return;
	/* Part of a header is no trace. */
	if (sink->queue.seekable && sink->queue.lead_size && rt_queue_has_its_file(&sink->queue))
		(void)!ftruncate(sink->queue.fd, (off_t)sink->base);
	rt_sink_fail(sink, err);
	if (sink->queue.connected)
		rt_log(RINGTRACE_WARNING, "%.500s is cut short: %s", sink->path,
		       rt_path_remedy(err == -ETIMEDOUT ? err : -EPIPE));
	else
		rt_log(RINGTRACE_ERROR,
		       "cannot write %.500s: %s; %s. Later events are counted as lost",
		       strcmp(sink->path, "-") ? sink->path : "standard output", rt_strerror(err),
		       rt_path_remedy(err));
}

static void close_single(struct rt_sink *sink)
{
	struct rt_queue *queue = &sink->queue;
	int err;

	if (sink->output.error && queue->seekable && rt_queue_has_its_file(queue))
		rt_sink_amend(sink, queue->fd);
	/* A network file system may save its error for now. */
	err = strcmp(sink->path, "-") != 0 ? rt_queue_detach(queue) : 0;
	if (err && !sink->output.error)
		sink->output.error = rt_fail(err, "cannot finish %.500s: %s; %s", sink->path,
					     rt_strerror(err), rt_path_remedy(err));
}

static const struct rt_target_ops ops = { .finish = finish, .close = close_single };

int rt_single_open(struct rt_sink **out, const struct rt_feed *feed, const char *name, bool forked)
{
	struct rt_sink *sink = *out = rt_sink_new(sizeof(*sink), &ops, feed, RT_QUEUE_CAPACITY);
	int fd;

	if (!sink)
		return -ENOMEM;
	fd = rt_sink_pack_as(sink, name)
		     ?: rt_path_open(name, forked, sink->path, &sink->queue.seekable);
	if (fd < 0)
		return fd;
	rt_queue_attach(&sink->queue, fd, feed->exposed && fd != STDOUT_FILENO);
	sink->output.live = !sink->queue.seekable;
	return 0;
}

int rt_single_adopt(struct rt_sink **out, const struct rt_feed *feed, const char *name, int fd,
		    size_t capacity)
{
	struct rt_sink *sink = *out = rt_sink_new(sizeof(*sink), &ops, feed, capacity);

	if (!sink) {
		close(fd);
		return -ENOMEM;
	}
	snprintf(sink->path, sizeof(sink->path), "%s", name);
	/* The kernel cuts this down to net.core.wmem_max. */
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ (int)MIN(capacity / 8, SOCKET_BUFFER) },
		   sizeof(int));
	rt_queue_attach(&sink->queue, fd, false);
	sink->queue.connected = sink->output.live = true;
	return 0;
}
