// SPDX-License-Identifier: MIT
#include "user/library/diagnostics/loop.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "user/base/privileges.h"
#include "user/library/diagnostics/identity.h"
#include "user/library/diagnostics/ports.h"
#include "user/library/events/helper.h"

#define NEVER UINT64_MAX
#define COMMAND_DEADLINE (3 * RT_SECOND)
/* After the kernel has run out of something. */
#define BACK_OFF_US 100000

#define for_each_connection(conn)                        \
	for (struct rt_connection *conn = rt_loop.conns; \
	     (conn) < rt_loop.conns + RT_MAX_CONNECTIONS; (conn)++)

/* What poll() watches: the eventfd, then the ports that listen, then the connections in use. */
struct watch {
	struct pollfd fds[1 + RT_MAX_PORTS + RT_MAX_CONNECTIONS];
	nfds_t count;
	uint64_t deadline;
};

struct rt_loop rt_loop;

static void drop(struct rt_connection *conn)
{
	if (!conn->call.answered)
		rt_port_call_again(conn->port, false);
	rt_call_close(&conn->call);
	conn->port = NULL;
}

static uint32_t serve(struct rt_connection *conn)
{
	struct rt_call *call = &conn->call;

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
		rt_atomic_store(&conn->port->suspended, false, RELAXED);
		rt_bell_ring(&rt_supervisor.bell);
		return 0;
	default:
		return rt_loop.host->serve(call);
	}
}

static void conclude(struct rt_connection *conn, bool understood)
{
	if (conn->call.answered)
		rt_port_call_again(conn->port, understood);
	if (!conn->call.session)
		drop(conn);
}

static void *start_session(void *context)
{
	struct rt_connection *conn = context;

	rt_call_answer(&conn->call, serve(conn));
	rt_atomic_store(&conn->served, true, RELAXED);
	eventfd_write(rt_loop.wake, 1);
	return NULL;
}

static void join_starter(struct rt_connection *conn)
{
	pthread_join(conn->starter, NULL);
	conn->starting = conn->served = false;
	conclude(conn, true);
}

/* A sampler takes a tenth of a second to start, for which the other clients need not wait. */
static bool start_on_own_thread(struct rt_connection *conn)
{
	enum rt_ipc_command command = conn->call.request.command;

	conn->starting = command >= RT_IPC_COLLECT_TRACING && command <= RT_IPC_COLLECT_TRACING6 &&
			 !pthread_create(&conn->starter, NULL, start_session, conn);
	return conn->starting;
}

static void receive(struct rt_connection *conn)
{
	int err = rt_call_receive(&conn->call);

	if (err == -EAGAIN)
		return;
	conn->deadline = NEVER;
	if (!err && start_on_own_thread(conn))
		return;
	if (!err)
		rt_call_answer(&conn->call, serve(conn));
	conclude(conn, !err);
}

static bool is_watched(const struct rt_connection *conn)
{
	return conn->port && !conn->starting;
}

/* Drops the connection that has had the most time for its command. There may be none. */
static struct rt_connection *drop_oldest(void)
{
	struct rt_connection *oldest = NULL;

	for_each_connection(conn)
		if (conn->port && conn->deadline < (oldest ? oldest->deadline : NEVER))
			oldest = conn;
	if (oldest)
		drop(oldest);
	return oldest;
}

static struct rt_connection *find_vacant(void)
{
	for_each_connection(conn)
		if (!conn->port)
			return conn;
	return drop_oldest();
}

static struct rt_connection *open_connection(struct rt_port *port, int fd)
{
	struct rt_connection *conn = find_vacant();

	if (!conn)
		close(fd);
	if (!conn || !rt_call_open(&conn->call, fd))
		return NULL;
	conn->port = port;
	conn->deadline = port->listens ? rt_now() + COMMAND_DEADLINE : NEVER;
	return conn;
}

static void accept_at(struct rt_port *port)
{
	int fd = accept4(port->fd, NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0)
		open_connection(port, fd);
	else if (errno != EAGAIN && errno != ECONNABORTED && !drop_oldest())
		usleep(BACK_OFF_US);
}

static void dial(struct rt_port *port)
{
	int fd = rt_port_dial(port);

	if (fd >= 0 && open_connection(port, fd))
		rt_identity_advertise(fd);
	else
		rt_port_call_again(port, false);
}

static void run_timers(void)
{
	uint64_t now = rt_now();

	for_each_connection(conn)
		if (conn->port && conn->deadline <= now)
			drop(conn);
	for_each_port(port)
		if (port->next_call <= now)
			dial(port);
}

static void add(struct watch *watch, int fd, short events, uint64_t deadline)
{
	if (fd >= 0)
		watch->fds[watch->count++] = (struct pollfd){ .fd = fd, .events = events };
	watch->deadline = MIN(watch->deadline, deadline);
}

static void poll_all(struct watch *watch)
{
	uint64_t now = rt_now();
	int ms;

	*watch = (struct watch){ .deadline = NEVER };
	add(watch, rt_loop.wake, POLLIN, NEVER);
	for_each_port(port)
		add(watch, port->fd, POLLIN, port->next_call);
	/* Of a stream we only want to know that it was hung up, by its client or by its flusher. */
	for_each_connection(conn)
		if (is_watched(conn))
			add(watch, conn->call.fd, conn->call.session ? 0 : POLLIN, conn->deadline);
	ms = (int)((watch->deadline - MIN(watch->deadline, now)) / RT_MS + 1);
	rt_privileges_suspend();
	if (poll(watch->fds, watch->count, watch->deadline == NEVER ? -1 : ms) < 0 &&
	    errno != EINTR)
		usleep(BACK_OFF_US);
	rt_privileges_follow();
}

static bool is_ready(const struct watch *watch, int fd)
{
	for (nfds_t i = 0; i < watch->count; i++)
		if (watch->fds[i].fd == fd)
			return watch->fds[i].revents;
	return false;
}

/* Hang-ups make room for commands, and commands are read before a newcomer can push them out. */
static void serve_ready(const struct watch *watch)
{
	for_each_connection(conn) {
		if (is_watched(conn) && conn->call.session && is_ready(watch, conn->call.fd)) {
			rt_loop.host->hang_up(conn->call.session);
			drop(conn);
		}
	}
	for_each_connection(conn)
		if (is_watched(conn) && !conn->call.session && is_ready(watch, conn->call.fd))
			receive(conn);
	for_each_port(port)
		if (is_ready(watch, port->fd))
			accept_at(port);
	if (is_ready(watch, rt_loop.wake))
		eventfd_read(rt_loop.wake, &(eventfd_t){ 0 });
	for_each_connection(conn)
		if (rt_atomic_load(&conn->served, RELAXED))
			join_starter(conn);
}

void *rt_loop_run(void *unused)
{
	struct watch watch;

	prctl(PR_SET_NAME, "ringtrace-diag");
	while (!rt_atomic_load(&rt_loop.stopping, RELAXED)) {
		run_timers();
		poll_all(&watch);
		serve_ready(&watch);
	}
	for_each_connection(conn) {
		if (conn->starting)
			join_starter(conn);
		if (conn->port)
			drop(conn);
	}
	for_each_port(port)
		if (port->fd >= 0)
			close(port->fd);
	return unused;
}
