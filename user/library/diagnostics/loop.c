// SPDX-License-Identifier: MIT
#include "user/library/diagnostics/loop.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "user/base/privileges.h"
#include "user/library/diagnostics/identity.h"
#include "user/library/diagnostics/ports.h"
#include "user/library/events/helper.h"

#define NEVER UINT64_MAX
#define COMMAND_DEADLINE (3 * RT_SECOND)
/* After the kernel has run out of something. */
#define REST_US 100000

#define for_each_line(line, loop) \
	for (struct rt_line *line = (loop)->lines; (line) < (loop)->lines + RT_MAX_LINES; (line)++)

/* What poll() watches: the wake-up, then the ports that listen, then the lines in use. */
struct watch {
	struct pollfd fds[1 + RT_MAX_PORTS + RT_MAX_LINES];
	nfds_t count;
	uint64_t deadline;
};

static void drop(struct rt_line *line)
{
	if (!line->call.answered)
		rt_port_call_again(line->port, false);
	rt_call_close(&line->call);
	line->port = NULL;
}

static uint32_t serve(struct rt_line *line)
{
	struct rt_call *call = &line->call;

	switch (call->request.command) {
	case RT_IPC_PROCESS_INFO:
	case RT_IPC_PROCESS_INFO2:
	case RT_IPC_PROCESS_INFO3:
		rt_identity_describe(&call->reply, call->request.command);
		return 0;
	case RT_IPC_RESUME_RUNTIME:
		/* The answer first, since the program may be over in a moment. */
		rt_put_uint(&call->reply, 0, sizeof(uint32_t));
		rt_call_answer(call, 0);
		rt_atomic_store(&line->port->suspended, false, RELAXED);
		rt_bell_ring(&rt_supervisor.bell);
		return 0;
	default:
		return line->loop->host->serve(call);
	}
}

static void conclude(struct rt_line *line, bool understood)
{
	if (line->call.answered)
		rt_port_call_again(line->port, understood);
	if (!line->call.session)
		drop(line);
}

static void *start_session(void *context)
{
	struct rt_line *line = context;

	rt_call_answer(&line->call, serve(line));
	rt_atomic_store(&line->served, true, RELAXED);
	eventfd_write(line->loop->wake, 1);
	return NULL;
}

static void join_starter(struct rt_line *line)
{
	pthread_join(line->starter, NULL);
	line->starting = line->served = false;
	conclude(line, true);
}

/* A sampler takes a tenth of a second to start, for which the other clients need not wait. */
static bool set_aside(struct rt_line *line)
{
	enum rt_ipc_command command = line->call.request.command;

	line->starting = command >= RT_IPC_COLLECT_TRACING && command <= RT_IPC_COLLECT_TRACING6 &&
			 !pthread_create(&line->starter, NULL, start_session, line);
	return line->starting;
}

static void listen_to(struct rt_line *line)
{
	int err = rt_call_receive(&line->call);

	if (err == -EAGAIN)
		return;
	line->deadline = NEVER;
	if (!err && set_aside(line))
		return;
	if (!err)
		rt_call_answer(&line->call, serve(line));
	conclude(line, !err);
}

static bool is_watched(const struct rt_line *line)
{
	return line->port && !line->starting;
}

/* Drops the line that has had the most time for its command. There may be none. */
static struct rt_line *drop_oldest(struct rt_loop *loop)
{
	struct rt_line *oldest = NULL;

	for_each_line(line, loop)
		if (line->port && line->deadline < (oldest ? oldest->deadline : NEVER))
			oldest = line;
	if (oldest)
		drop(oldest);
	return oldest;
}

static struct rt_line *vacant_line(struct rt_loop *loop)
{
	for_each_line(line, loop)
		if (!line->port)
			return line;
	return drop_oldest(loop);
}

static struct rt_line *open_line(struct rt_loop *loop, struct rt_port *port, int fd)
{
	struct rt_line *line = vacant_line(loop);

	if (!line)
		close(fd);
	if (!line || !rt_call_open(&line->call, fd))
		return NULL;
	line->loop = loop;
	line->port = port;
	line->deadline = port->listens ? rt_now() + COMMAND_DEADLINE : NEVER;
	return line;
}

static void accept_at(struct rt_loop *loop, struct rt_port *port)
{
	int fd = accept4(port->fd, NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0)
		open_line(loop, port, fd);
	else if (errno != EAGAIN && errno != ECONNABORTED && !drop_oldest(loop))
		usleep(REST_US);
}

static void dial(struct rt_loop *loop, struct rt_port *port)
{
	int fd = rt_port_dial(port);

	if (fd >= 0 && open_line(loop, port, fd))
		rt_identity_advertise(fd);
	else
		rt_port_call_again(port, false);
}

static void do_what_is_due(struct rt_loop *loop)
{
	uint64_t now = rt_now();

	for_each_line(line, loop)
		if (line->port && line->deadline <= now)
			drop(line);
	for_each_port(port)
		if (port->next_call <= now)
			dial(loop, port);
}

static void add(struct watch *watch, int fd, short events, uint64_t deadline)
{
	if (fd >= 0)
		watch->fds[watch->count++] = (struct pollfd){ .fd = fd, .events = events };
	watch->deadline = MIN(watch->deadline, deadline);
}

static void wait_for_news(struct rt_loop *loop, struct watch *watch)
{
	uint64_t now = rt_now();
	int ms;

	*watch = (struct watch){ .deadline = NEVER };
	add(watch, loop->wake, POLLIN, NEVER);
	for_each_port(port)
		add(watch, port->fd, POLLIN, port->next_call);
	/* Of a stream we only want to hear that it was hung up, by its client or by its flusher. */
	for_each_line(line, loop)
		if (is_watched(line))
			add(watch, line->call.fd, line->call.session ? 0 : POLLIN, line->deadline);
	ms = (int)((watch->deadline - MIN(watch->deadline, now)) / RT_MS + 1);
	rt_privileges_suspend();
	if (poll(watch->fds, watch->count, watch->deadline == NEVER ? -1 : ms) < 0 &&
	    errno != EINTR)
		usleep(REST_US);
	rt_privileges_follow();
}

static bool has_news(const struct watch *watch, int fd)
{
	for (nfds_t i = 0; i < watch->count; i++)
		if (watch->fds[i].fd == fd)
			return watch->fds[i].revents;
	return false;
}

/* Hang-ups make room for commands, and commands are heard before a newcomer can push them out. */
static void handle_news(struct rt_loop *loop, const struct watch *watch)
{
	for_each_line(line, loop) {
		if (is_watched(line) && line->call.session && has_news(watch, line->call.fd)) {
			loop->host->hang_up(line->call.session);
			drop(line);
		}
	}
	for_each_line(line, loop)
		if (is_watched(line) && !line->call.session && has_news(watch, line->call.fd))
			listen_to(line);
	for_each_port(port)
		if (has_news(watch, port->fd))
			accept_at(loop, port);
	if (has_news(watch, loop->wake))
		eventfd_read(loop->wake, &(eventfd_t){ 0 });
	for_each_line(line, loop)
		if (rt_atomic_load(&line->served, RELAXED))
			join_starter(line);
}

void rt_loop_run(struct rt_loop *loop)
{
	struct watch watch;

	while (!rt_atomic_load(&loop->stopping, RELAXED)) {
		do_what_is_due(loop);
		wait_for_news(loop, &watch);
		handle_news(loop, &watch);
	}
	for_each_line(line, loop) {
		if (line->starting)
			join_starter(line);
		if (line->port)
			drop(line);
	}
	rt_ports_close();
}
