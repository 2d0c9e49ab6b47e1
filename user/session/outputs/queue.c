// SPDX-License-Identifier: MIT
#include "user/session/outputs/queue.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "user/base/privileges.h"
#include "user/base/system.h"

#define KEPT (1 << 20) /* stays resident when the load has passed */
#define HIGH_FD 900
#define MAX_FILE_WRITE (2 << 20)
/* Small enough that a slow reader is seen to make progress. */
#define MAX_STREAM_WRITE (64 << 10)
#define PAGE 4096
/* A smaller write costs no less for being direct. */
#define MIN_DIRECT (256 << 10)
/* A direct write waits for the disk. Past this share of the queue, the page cache takes over. */
#define BACKLOG_DIVISOR 4
#define GATHERING_NS (40 * RT_MS)
#define SHORTEST_PAUSE (100 * RT_MS)
#define LONGEST_PAUSE (60 * RT_SECOND)

enum {
	WRITE = 1,
	OTHER
};

int rt_queue_setup_ring(struct io_uring *ring)
{
	/* Completions run when we ask for them, not by interrupting the encoder. */
	int err =
		io_uring_queue_init(4, ring, IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG);
	struct io_uring_cqe *cqe;

	if (err)
		return err;
	io_uring_ring_dontfork(ring);
	/* A filter may allow the set-up and refuse the use. */
	io_uring_prep_nop(io_uring_get_sqe(ring));
	err = io_uring_submit(ring);
	if (err >= 0)
		err = io_uring_wait_cqe(ring, &cqe);
	if (err)
		io_uring_queue_exit(ring);
	else
		io_uring_cq_advance(ring, 1);
	return err;
}

/* Out of the way of the numbers that the program's next files would take. */
static void move_to_high_number(struct rt_queue *queue)
{
	int fd = fcntl(queue->fd, F_DUPFD_CLOEXEC, HIGH_FD);

	if (fd >= 0) {
		close(queue->fd);
		queue->fd = fd;
	}
	fstat(queue->fd, &queue->file);
}

bool rt_queue_has_its_file(const struct rt_queue *queue)
{
	struct stat now;

	return !queue->exposed || (!fstat(queue->fd, &now) && now.st_dev == queue->file.st_dev &&
				   now.st_ino == queue->file.st_ino);
}

/* A file system that gives no alignment refuses O_DIRECT, ignores it, or is a remote one. */
static int open_direct(int fd)
{
	struct statx file;
	char path[48];

	if (statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &file) || !file.stx_dio_offset_align ||
	    MAX(file.stx_dio_offset_align, file.stx_dio_mem_align) > PAGE)
		return -1;
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	return open(path, O_WRONLY | O_DIRECT | O_CLOEXEC);
}

void rt_queue_attach(struct rt_queue *queue, int fd, bool exposed)
{
	queue->fd = fd;
	queue->exposed = exposed;
	if (exposed)
		move_to_high_number(queue);
	else if (queue->seekable && queue->use_ring)
		queue->direct = open_direct(fd);
}

int rt_queue_detach(struct rt_queue *queue)
{
	int err = queue->fd >= 0 && rt_queue_has_its_file(queue) && close(queue->fd) ? -errno : 0;

	if (queue->direct >= 0)
		close(queue->direct);
	queue->fd = queue->direct = -1;
	return err;
}

int rt_queue_open(struct rt_queue *queue, size_t capacity)
{
	void *buffer = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (buffer == MAP_FAILED)
		return -ENOMEM;
	madvise(buffer, capacity, MADV_DONTFORK);
	madvise(buffer, capacity, MADV_NOHUGEPAGE);
	queue->buffer = buffer;
	queue->capacity = queue->mapped = capacity;
	queue->fd = queue->direct = -1;
	return 0;
}

void rt_queue_put(struct rt_queue *queue, const void *data, size_t size)
{
	size_t offset, part;

	if (queue->written == queue->queued) {
		/* A direct write needs its bytes at the same place in a page as the file has them.
		 */
		queue->origin = queue->queued - (queue->offset + queue->lead_size) % PAGE;
		queue->moved = rt_now();
	}
	offset = (queue->queued - queue->origin) % queue->capacity;
	part = MIN(size, queue->capacity - offset);
	memcpy(queue->buffer + offset, data, part);
	memcpy(queue->buffer, (const uint8_t *)data + part, size - part);
	queue->queued += size;
	if (offset + part > KEPT)
		queue->crowded = queue->moved;
}

void rt_queue_lead(struct rt_queue *queue, const void *lead, size_t size)
{
	queue->lead = lead;
	queue->lead_size = size;
	queue->offset = 0;
	if (size && !queue->remote)
		queue->moved = rt_now();
}

static const uint8_t *next_bytes(const struct rt_queue *queue, size_t most, size_t *size)
{
	size_t offset = (queue->written - queue->origin) % queue->capacity;

	*size = MIN(most, queue->lead_size
				  ?: MIN(queue->capacity - offset, queue->limit - queue->written));
	return queue->lead_size ? queue->lead : queue->buffer + offset;
}

static void advance(struct rt_queue *queue, size_t size)
{
	if (queue->lead_size) {
		queue->lead += size;
		queue->lead_size -= size;
	} else {
		queue->written += size;
	}
	queue->offset += size;
	queue->moved = rt_now();
}

static ssize_t write_plainly(const struct rt_queue *queue)
{
	size_t size;
	const uint8_t *bytes = next_bytes(queue, MAX_FILE_WRITE, &size);

	if (queue->seekable)
		return pwrite(queue->fd, bytes, size, (off_t)queue->offset);
	if (queue->connected)
		return send(queue->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	/* A descriptor that we share may block; a pipe that polls ready takes PIPE_BUF. */
	return write(queue->fd, bytes, MIN(size, PIPE_BUF));
}

static void pump_plainly(struct rt_queue *queue, uint64_t ns)
{
	struct pollfd ready = { .fd = queue->fd, .events = POLLOUT };

	if (rt_queue_busy(queue) && !rt_queue_has_its_file(queue))
		queue->error = -EBADF;
	for (int ms = (int)(ns / RT_MS); rt_queue_busy(queue) && poll(&ready, 1, ms) > 0; ms = 0) {
		ssize_t done = write_plainly(queue);

		if (done > 0)
			advance(queue, done);
		else if (!done || (errno != EAGAIN && errno != EINTR))
			queue->error = done ? -errno : -EIO;
		else
			break;
	}
}

/* Whatever went wrong, a plain write either works or gives the descriptor's own error. */
static void leave_ring(struct rt_queue *queue)
{
	io_uring_queue_exit(&queue->ring);
	queue->use_ring = false;
	queue->in_flight = 0;
}

/* One hiccup costs a short pause. A disk that lags again within a second is too slow. */
static void pause_direct_writes(struct rt_queue *queue)
{
	if (queue->moved > queue->direct_from + RT_SECOND)
		queue->pause = SHORTEST_PAUSE;
	else if (queue->moved >= queue->direct_from)
		queue->pause = MIN(4 * queue->pause, LONGEST_PAUSE);
	queue->direct_from = queue->moved + queue->pause;
}

static bool may_go_direct(struct rt_queue *queue, const uint8_t *bytes, size_t size)
{
	if (!queue->unhurried || size < MIN_DIRECT || ((uintptr_t)bytes - queue->offset) % PAGE)
		return false;
	if (queue->queued - queue->written > queue->capacity / BACKLOG_DIVISOR)
		pause_direct_writes(queue);
	return queue->moved >= queue->direct_from;
}

/* Adds @bytes from @start to @end to the write. If it falls short, the later parts do not run. */
static void add_part(struct rt_queue *queue, int fd, const uint8_t *bytes, size_t start, size_t end)
{
	struct io_uring_sqe *sqe;

	if (start == end)
		return;
	sqe = io_uring_get_sqe(&queue->ring);
	if (queue->remote)
		io_uring_prep_send(sqe, fd, bytes + start, end - start, MSG_NOSIGNAL);
	else
		io_uring_prep_write(sqe, fd, bytes + start, end - start,
				    queue->seekable ? queue->offset + start : -1ull);
	io_uring_sqe_set_flags(sqe, IOSQE_IO_LINK);
	io_uring_sqe_set_data64(sqe, WRITE);
	queue->in_flight++;
}

static void submit(struct rt_queue *queue)
{
	size_t most = queue->seekable ? MAX_FILE_WRITE - queue->offset % PAGE : MAX_STREAM_WRITE;
	size_t size, start = 0, end = 0; /* of the whole pages */
	const uint8_t *bytes = next_bytes(queue, most, &size);

	if (may_go_direct(queue, bytes, size)) {
		start = -queue->offset % PAGE;
		end = size - (queue->offset + size) % PAGE;
	}
	add_part(queue, queue->fd, bytes, 0, start);
	add_part(queue, queue->direct, bytes, start, end);
	add_part(queue, queue->fd, bytes, end, size);
	queue->started = rt_now();
	queue->submitted = queue->written + (queue->lead_size ? 0 : size);
	rt_privileges_suspend(); /* a worker that the kernel starts for this would keep them */
	if (io_uring_submit(&queue->ring) != (int)queue->in_flight)
		leave_ring(queue);
	rt_privileges_follow();
}

/* True if a part of the write in flight has ended. */
static bool reap(struct rt_queue *queue, uint64_t ns)
{
	struct __kernel_timespec timeout = { (long long)(ns / RT_SECOND),
					     (long long)(ns % RT_SECOND) };
	struct io_uring_cqe *cqe;
	int result;
	bool ours;

	do {
		if (ns ? io_uring_wait_cqe_timeout(&queue->ring, &cqe, &timeout)
		       : io_uring_peek_cqe(&queue->ring, &cqe))
			return false;
		result = cqe->res;
		ours = cqe->user_data == WRITE;
		io_uring_cqe_seen(&queue->ring, cqe);
	} while (!ours);
	queue->in_flight--;
	if (result > 0)
		advance(queue, result);
	else
		leave_ring(queue);
	return true;
}

static void shrink(struct rt_queue *queue)
{
	if (!queue->crowded || queue->written != queue->queued ||
	    rt_now() - queue->crowded < RT_SECOND)
		return;
	madvise(queue->buffer + KEPT, queue->capacity - KEPT,
		queue->shared ? MADV_REMOVE : MADV_DONTNEED);
	queue->crowded = 0;
}

/* A write that follows a pause starts at once, so only a steady flow is held up. */
uint64_t rt_queue_gathers_until(const struct rt_queue *queue)
{
	uint64_t until = queue->started + GATHERING_NS;

	return queue->unhurried && !queue->lead_size &&
			       queue->limit - MAX(queue->written, queue->submitted) <
				       RT_QUEUE_BULK &&
			       queue->unhurried < until
		       ? until
		       : 0;
}

void rt_queue_pump(struct rt_queue *queue, uint64_t ns)
{
	while (queue->use_ring && rt_queue_busy(queue)) {
		if (!queue->in_flight && rt_queue_gathers_until(queue))
			return;
		if (!queue->in_flight)
			submit(queue);
		else if (reap(queue, ns))
			ns = 0;
		else
			return;
	}
	pump_plainly(queue, ns);
	shrink(queue);
}

void rt_queue_cancel(struct rt_queue *queue)
{
	struct io_uring_sqe *sqe;

	if (!queue->in_flight)
		return;
	sqe = io_uring_get_sqe(&queue->ring);
	io_uring_prep_cancel64(sqe, WRITE, 0);
	io_uring_sqe_set_data64(sqe, OTHER);
	io_uring_submit(&queue->ring);
	while (queue->in_flight && reap(queue, RT_SECOND))
		continue;
}

void rt_queue_close(struct rt_queue *queue)
{
	if (queue->use_ring)
		io_uring_queue_exit(&queue->ring);
	/* The kernel may still read it. */
	if (!queue->in_flight)
		munmap(queue->buffer, queue->mapped);
}
