// SPDX-License-Identifier: MIT
#include "user/profiler/perf_listener.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "user/base/privileges.h"
#include "user/profiler/host.h"

int rt_perf_listener_watch(struct rt_perf_listener *listener, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	return epoll_ctl(listener->epoll, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

int rt_perf_listener_open(struct rt_perf_listener *listener)
{
	pthread_mutex_init(&listener->lock, NULL);
	listener->epoll = epoll_create1(EPOLL_CLOEXEC);
	listener->stop = eventfd(0, EFD_CLOEXEC);
	return listener->epoll < 0 || listener->stop < 0
		       ? -errno
		       : rt_perf_listener_watch(listener, listener->stop);
}

/* False once it is to stop. */
static bool await_records(const struct rt_perf_listener *listener)
{
	struct epoll_event ready = { 0 };
	int count;

	rt_privileges_suspend();
	count = epoll_wait(listener->epoll, &ready, 1, -1);
	rt_privileges_follow();
	return count < 1 || ready.data.fd != listener->stop;
}

static void *run(void *context)
{
	struct rt_perf_listener *listener = context;

	while (await_records(listener)) {
		pthread_mutex_lock(&listener->lock);
		listener->woken(listener->context);
		pthread_mutex_unlock(&listener->lock);
		if (listener->pause_us)
			usleep(listener->pause_us);
	}
	return NULL;
}

int rt_perf_listener_start(struct rt_perf_listener *listener, const char *thread_name)
{
	int err = rt_host_thread(&listener->thread, thread_name, run, listener);

	listener->running = !err;
	return err;
}

static int add_ring(struct rt_perf_listener *listener, int cpu, size_t size)
{
	struct rt_perf_ring ring;
	bool added;
	int err;

	rt_each(old, &listener->rings)
		if (old->cpu == cpu)
			return 0;
	err = rt_perf_ring_open(&ring, cpu, size);
	if (err)
		return err == -ENODEV ? 0 : err;
	pthread_mutex_lock(&listener->lock);
	added = rt_push(&listener->rings, ring);
	pthread_mutex_unlock(&listener->lock);
	if (!added)
		rt_perf_ring_close(&ring);
	return added ? rt_perf_listener_watch(listener, ring.fd) : -ENOMEM;
}

int rt_perf_listener_add_rings(struct rt_perf_listener *listener, size_t size)
{
	int err = 0;

	for (int cpu = 0; !err; cpu++)
		err = add_ring(listener, cpu, size);
	return err == -ERANGE ? 0 : err;
}

int rt_perf_listener_add_event(struct rt_perf_listener *listener, int fd,
			       const struct rt_perf_ring *output)
{
	if (fd < 0)
		return fd;
	if (!rt_push(&listener->events, fd)) {
		close(fd);
		return -ENOMEM;
	}
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, output->fd) ? -errno : 0;
}

bool rt_perf_listener_read(struct rt_perf_listener *listener, rt_perf_record_fn *visit,
			   void *context)
{
	bool whole = true;

	rt_each(ring, &listener->rings)
		whole &= rt_perf_ring_read(ring, visit, context);
	return whole;
}

void rt_perf_listener_close_rings(struct rt_perf_listener *listener)
{
	rt_each(ring, &listener->rings)
		rt_perf_ring_close(ring);
	rt_vector_free(&listener->rings);
}

void rt_perf_listener_close(struct rt_perf_listener *listener)
{
	if (listener->running) {
		eventfd_write(listener->stop, 1);
		pthread_join(listener->thread, NULL);
	}
	rt_each(fd, &listener->events)
		close(*fd);
	rt_vector_free(&listener->events);
	rt_perf_listener_close_rings(listener);
	close(listener->epoll);
	close(listener->stop);
}
