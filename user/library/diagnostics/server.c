// SPDX-License-Identifier: MIT
/*
 * The server's life. No other thread has its descriptors, so none could end its poll() without a
 * signal. Hence two threads: the first sleeps on a bell, and wakes the second.
 */
#include "user/library/diagnostics/server.h"

#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include "user/base/descriptors.h"
#include "user/base/log.h"
#include "user/base/privileges.h"
#include "user/library/diagnostics/identity.h"
#include "user/library/diagnostics/loop.h"
#include "user/library/diagnostics/ports.h"
#include "user/library/events/helper.h"

static struct server {
	pthread_t owner, poller;
	sem_t started;
	uint32_t bell;
	bool open, stopped;
} server;

static bool cannot(const char *what, int err)
{
	rt_log(RINGTRACE_WARNING,
	       "no diagnostic socket: cannot %s: %s; raise the limits on files and threads", what,
	       rt_strerror(err));
	return false;
}

static bool open_sockets(void)
{
	int err;

	/* In a shared table, the program could close our descriptor and reuse its number. */
	if (!rt_descriptors_detach(-1) && !rt_descriptors_detach_slowly()) {
		rt_log(RINGTRACE_WARNING,
		       "no diagnostic socket: close_range and unshare are refused, so the program could close it; allow either system call");
		return false;
	}
	rt_loop.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (rt_loop.wake < 0)
		return cannot("open a descriptor", -errno);
	rt_identity_renew();
	if (!rt_ports_open())
		return false;
	err = -pthread_create(&server.poller, NULL, rt_loop_run, NULL);
	if (!err)
		return true;
	rt_ports_unlink();
	return cannot("start a thread", err);
}

/* The descriptors go with the thread. */
static void *own_sockets(void *unused)
{
	bool open;

	prctl(PR_SET_NAME, "ringtrace-sock");
	server.open = open = open_sockets();
	rt_privileges_suspend();
	sem_post(&server.started);
	if (!open)
		return unused;
	for (rt_bell_arm(&server.bell); !rt_atomic_load(&rt_loop.stopping, ACQUIRE);
	     rt_bell_arm(&server.bell))
		rt_bell_sleep(&server.bell, UINT64_MAX);
	rt_privileges_follow();
	rt_ports_unlink();
	eventfd_write(rt_loop.wake, 1);
	pthread_join(server.poller, NULL);
	rt_atomic_store(&server.stopped, true, RELEASE);
	rt_bell_ring(&rt_supervisor.bell);
	return unused;
}

bool rt_server_start(const struct rt_server_host *host)
{
	int err;

	server = (struct server){ 0 };
	rt_loop = (struct rt_loop){ .host = host };
	sem_init(&server.started, 0, 0);
	err = -pthread_create(&server.owner, NULL, own_sockets, NULL);
	if (err)
		return cannot("start a thread", err);
	while (sem_wait(&server.started))
		continue;
	if (!server.open)
		rt_server_join();
	return server.open;
}

void rt_server_stop(void)
{
	rt_atomic_store(&rt_loop.stopping, true, RELEASE);
	rt_bell_ring(&server.bell);
}

bool rt_server_stopped(void)
{
	return rt_atomic_load(&server.stopped, ACQUIRE);
}

void rt_server_join(void)
{
	pthread_join(server.owner, NULL);
}
