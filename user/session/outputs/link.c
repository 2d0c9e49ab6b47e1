// SPDX-License-Identifier: MIT
/* A target that is a collector: segments back to back on a connection, made again when it breaks.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/base/strview.h"
#include "user/base/system.h"
#include "user/session/outputs/lookup.h"
#include "user/session/outputs/sink.h"

#define FIRST_BACK_OFF (50 * RT_MS)
#define MAX_BACK_OFF (10 * RT_SECOND)
#define CONNECT_TIMEOUT (5 * RT_SECOND)
#define LAST_CONNECTIONS 4
#define DEAD_LINK_MS 30000
/* A collector closes a connection that is silent for 60 s. */
#define SILENCE (20 * RT_SECOND)
#define STALLED RT_SECOND
/* Unless the user rotates. A collector limits a segment's size, and ages only finished ones. */
#define USUAL_ROTATE_NS (3600 * RT_SECOND)
#define MAX_ROTATE_BYTES (1ull << 30)

struct link {
	struct rt_sink sink;
	struct rt_remote remote;
	enum {
		DOWN,
		LOOKING_UP,
		CONNECTING,
		UP,
		CLOSING
	} state;
	struct rt_lookup *lookup;
	size_t tried;	/* of the endpoints */
	uint64_t since; /* when it began to connect */
	uint64_t back_off;
	unsigned last_connections; /* that broke while the session was ending */
	bool was_up, warned;
};

static const char *cause_of(const struct link *link, int err)
{
	return err == -ENXIO && !link->remote.count ? "its name has no address" : rt_strerror(err);
}

static void hang_up(struct link *link)
{
	rt_queue_detach(&link->sink.queue);
	link->state = DOWN;
	link->sink.outlet = RT_OUTLET_WAITING;
}

/* Half of each wait is left to chance, so that a fleet does not come back all at once. */
static void go_down(struct link *link, int err)
{
	struct rt_sink *sink = &link->sink;
	bool ending = sink->output.feed->ended;
	uint64_t now = rt_now();

	if (link->state == UP && now - link->since > RT_SECOND)
		link->back_off = link->warned = 0;
	if (!link->warned && !ending)
		rt_log(RINGTRACE_WARNING,
		       "%s %.500s: %s; trying again, and counting what cannot be held meanwhile",
		       link->state == UP ? "lost the connection to" : "cannot connect to",
		       sink->path, cause_of(link, err));
	link->warned = true;
	link->last_connections += ending && link->state >= UP;
	hang_up(link);
	link->back_off =
		link->back_off && !ending ? MIN(2 * link->back_off, MAX_BACK_OFF) : FIRST_BACK_OFF;
	sink->retry = now + link->back_off - now % (link->back_off / 2);
	sink->trouble = err;
	/* A program's exit waits for a collector that is restarting, not for one that never was. */
	if (ending && (!link->was_up || link->last_connections >= LAST_CONNECTIONS))
		rt_sink_fail(sink, err);
}

static int start_connecting(struct link *link)
{
	const struct rt_sockaddr *to = &link->remote.endpoints[link->tried++];
	struct rt_queue *queue = &link->sink.queue;
	int fd = socket(to->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	if (to->any.sa_family != AF_UNIX) {
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){ DEAD_LINK_MS }, sizeof(int));
	}
	rt_queue_attach(queue, fd, link->sink.output.feed->exposed);
	link->state = CONNECTING;
	link->since = rt_now();
	return connect(queue->fd, &to->any, to->size) && errno != EINPROGRESS ? -errno : 0;
}

/* @err is why the endpoint before has failed. */
static void try_next_endpoint(struct link *link, int err)
{
	while (err && link->tried < link->remote.count) {
		rt_queue_detach(&link->sink.queue);
		err = start_connecting(link);
	}
	if (err)
		go_down(link, err);
}

/* 0 if none of @events comes in @ns, 1 if one does, or the socket's error. */
static int watch(const struct link *link, short events, uint64_t ns)
{
	struct pollfd ready = { .fd = link->sink.queue.fd, .events = events };
	int err = 0;

	if (!rt_queue_has_its_file(&link->sink.queue))
		return -EBADF;
	if (poll(&ready, 1, (int)(ns / RT_MS)) <= 0)
		return 0;
	getsockopt(ready.fd, SOL_SOCKET, SO_ERROR, &err, &(socklen_t){ sizeof(err) });
	return err ? -err : 1;
}

/* With nobody listening on a port of this machine, TCP can connect a socket to itself. */
static bool is_own_peer(int fd)
{
	struct sockaddr_storage near = { 0 }, far = { 0 };

	return !getsockname(fd, (struct sockaddr *)&near, &(socklen_t){ sizeof(near) }) &&
	       !getpeername(fd, (struct sockaddr *)&far, &(socklen_t){ sizeof(far) }) &&
	       near.ss_family != AF_UNIX && !memcmp(&near, &far, sizeof(struct sockaddr_in6));
}

static void await_connection(struct link *link, uint64_t ns)
{
	struct rt_queue *queue = &link->sink.queue;
	int result = watch(link, POLLOUT, ns);

	if (!result && rt_now() - link->since > CONNECT_TIMEOUT)
		result = -ETIMEDOUT;
	if (result > 0 && is_own_peer(queue->fd))
		result = -ECONNREFUSED;
	if (result < 0)
		try_next_endpoint(link, result);
	if (result <= 0)
		return;
	fcntl(queue->fd, F_SETFL, 0); /* or io_uring would not wait for room */
	if (link->warned)
		rt_log(RINGTRACE_INFO, "connected to %.500s", link->sink.path);
	link->state = UP;
	link->was_up = true;
	queue->moved = rt_now();
}

static void await_lookup(struct link *link, uint64_t ns)
{
	if (link->lookup && !rt_lookup_done(link->lookup, &link->remote)) {
		usleep(MIN(ns, RT_MS) / 1000);
		return;
	}
	rt_lookup_release(link->lookup);
	link->lookup = NULL;
	link->tried = 0;
	try_next_endpoint(link, -ENXIO);
}

static bool open_link(struct rt_sink *sink, uint64_t ns)
{
	struct link *link = (struct link *)sink;
	uint64_t now = rt_now();

	if (link->state == DOWN && now < sink->retry) {
		if (ns)
			usleep(MIN(ns, sink->retry - now) / 1000);
		return false;
	}
	if (link->state == DOWN) {
		link->lookup = *link->remote.host ? rt_lookup_start(&link->remote) : NULL;
		link->state = LOOKING_UP;
		link->since = now;
	}
	if (link->state == LOOKING_UP)
		await_lookup(link, ns);
	if (link->state == CONNECTING)
		await_connection(link, ns);
	if (link->state == LOOKING_UP || link->state == CONNECTING)
		sink->retry = now + RT_MS + MIN(now - MIN(now, link->since), 100 * RT_MS);
	return link->state == UP;
}

static bool has_sent_all(const struct rt_sink *sink)
{
	return sink->output.feed->ended && !rt_fifo_count(&sink->segments);
}

/* The collector hangs up once it has stored all; if it dies first, the connection is reset. */
static void end_stream(struct link *link)
{
	shutdown(link->sink.queue.fd, SHUT_WR);
	link->state = CLOSING;
	link->sink.outlet = RT_OUTLET_CONFIRMING;
}

static void finish(struct rt_sink *sink, bool stored)
{
	struct link *link = (struct link *)sink;

	(void)stored;
	if (sink->queue.error)
		go_down(link, sink->queue.error);
	else if (has_sent_all(sink))
		end_stream(link);
}

/* Looking before each pass keeps the events of that pass from a connection which is over. */
static void check_connection(struct link *link, uint64_t ns)
{
	struct rt_sink *sink = &link->sink;
	int result = watch(link, POLLRDHUP, link->state == CLOSING ? ns : 0);

	if (result > 0 && link->state == CLOSING)
		hang_up(link);
	else if (result && sink->outlet == RT_OUTLET_WRITING)
		sink->queue.error = result < 0 ? result : -EPIPE;
	else if (result)
		go_down(link, result < 0 ? result : -EPIPE);
}

static void poll_link(struct rt_sink *sink, uint64_t ns)
{
	struct link *link = (struct link *)sink;
	uint64_t quiet = rt_now() - sink->queue.moved;
	bool idle = sink->queue.written == sink->queue.queued;

	if (link->state == UP && has_sent_all(sink))
		end_stream(link);
	if (link->state >= UP)
		check_connection(link, ns);
	if (link->state != UP)
		return;
	if (idle && quiet >= SILENCE && !rt_sink_keep_alive(sink))
		hang_up(link);
	/* Should the connection die, a segment that it has not begun can go to the next. */
	if (!idle && quiet >= STALLED && rt_sink_oldest_is_open(sink))
		sink->cut_at = 0;
}

/* Not every listener hangs up. It is enough that its kernel has all. */
static bool is_delivered(const struct link *link)
{
	int unacknowledged = 0;

	if (link->remote.endpoints->any.sa_family != AF_UNIX)
		ioctl(link->sink.queue.fd, SIOCOUTQ, &unacknowledged);
	return !unacknowledged;
}

static void close_link(struct rt_sink *sink)
{
	struct link *link = (struct link *)sink;
	uint64_t unsent = sink->output.feed->totals.events - sink->output.events;

	if (link->state == CLOSING && is_delivered(link))
		sink->output.error = 0;
	if (sink->output.error)
		rt_log(RINGTRACE_ERROR,
		       "cannot finish the stream to %.500s: %s; %lu events were not sent. Is the collector running?",
		       sink->path, cause_of(link, sink->output.error), unsent);
	else if (unsent)
		rt_log(RINGTRACE_WARNING,
		       "%lu events could not be sent to %.500s, which was told so", unsent,
		       sink->path);
	rt_lookup_release(link->lookup);
	rt_queue_detach(&sink->queue);
}

static const struct rt_target_ops ops = { open_link, finish, poll_link, close_link };

int rt_link_open(struct rt_sink **out, const struct rt_feed *feed,
		 const struct rt_output_config *config, size_t capacity)
{
	struct link *link = rt_sink_new(sizeof(*link), &ops, feed, capacity);
	struct rt_sink *sink = *out = (struct rt_sink *)link;
	const char *wanted;

	if (!link)
		return -ENOMEM;
	snprintf(sink->path, sizeof(sink->path), "%.*s", RT_STRVIEW(rt_strview(config->name)));
	sink->queue.connected = sink->queue.remote = sink->output.live = true;
	sink->rotate_ns = config->rotate_ms || config->rotate_bytes ? config->rotate_ms * RT_MS
								    : USUAL_ROTATE_NS;
	sink->rotate_bytes = MIN(config->rotate_bytes ?: MAX_ROTATE_BYTES, MAX_ROTATE_BYTES);
	wanted = rt_remote_parse(&link->remote, config->name);
	sink->redacts = !config->arguments && link->remote.endpoints->any.sa_family != AF_UNIX;
	return wanted ? rt_fail(-EINVAL, "cannot use \"%.200s\"; give %s", config->name, wanted)
		      : 0;
}
