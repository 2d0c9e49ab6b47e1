/* SPDX-License-Identifier: MIT */
/*
 * Bytes on their way to a descriptor. One write is in flight at a time, and takes whatever has
 * gathered behind the last. So bytes arrive in order, a short write needs no special care, and a
 * killed process leaves a file without holes. All calls come from one thread.
 *
 * The whole pages of a large write to a file go past the page cache, at a fraction of the CPU time.
 */
#pragma once

#include <liburing.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Only as much becomes resident as a backlog needs, since an empty queue starts over. */
#define RT_QUEUE_CAPACITY (32 << 20)

/* A direct write costs about the same at any size, so a file gathers this much for one. */
#define RT_QUEUE_BULK (1 << 20)

struct rt_queue {
	int fd;
	int direct; /* the same file with O_DIRECT, or -1 */
	size_t capacity;
	size_t mapped;	/* the buffer's size; a compressed file has its batch behind the capacity */
	bool connected; /* a socket of our own */
	bool remote;	/* and to a collector */
	bool seekable;	/* a file of our own */
	bool use_ring;	/* else plain writes */
	unsigned in_flight; /* the write's parts, which run one after another */
	bool shared;	    /* the buffer is a memory file, which a finisher has too */
	bool exposed; /* the program may close @fd, and give its number to a file of its own */
	struct stat file;
	int error;	 /* the first; nothing is written after it */
	uint64_t queued; /* bytes, ever */
	uint64_t submitted, written;
	uint64_t limit;	     /* writing stops at this count */
	uint64_t offset;     /* bytes that the descriptor has had */
	const uint8_t *lead; /* goes out ahead of the buffer's bytes */
	size_t lead_size;
	uint64_t origin;    /* the count of bytes at the buffer's start */
	uint64_t moved;	    /* when a write last ended, or bytes came to an empty queue */
	uint64_t crowded;   /* when the buffer was last used past its first part, or 0 */
	uint64_t unhurried; /* as the feed's; 0 if writes must be neither held back nor direct */
	uint64_t started;   /* when the last write was submitted */
	uint64_t direct_from, pause; /* after a backlog, the page cache is used until then */
	uint8_t *buffer;
	struct io_uring ring;
};

int rt_queue_setup_ring(struct io_uring *ring);

/* @queue starts zeroed. With @use_ring, set up @ring too. */
int rt_queue_open(struct rt_queue *queue, size_t capacity);
/* Leaves @fd open. */
void rt_queue_close(struct rt_queue *queue);

/* Takes over @fd. */
void rt_queue_attach(struct rt_queue *queue, int fd, bool exposed);
/* Closes it, if it is still ours. */
int rt_queue_detach(struct rt_queue *queue);
bool rt_queue_has_its_file(const struct rt_queue *queue);

/* There must be room. */
void rt_queue_put(struct rt_queue *queue, const void *data, size_t size);
/* Stops the write in flight. If that fails, it is still in flight, and the queue of no more use. */
void rt_queue_cancel(struct rt_queue *queue);
/* No write may be in flight. @lead is not copied. */
void rt_queue_lead(struct rt_queue *queue, const void *lead, size_t size);
/* When the next write is to start, if bytes are being gathered for it; else 0. */
uint64_t rt_queue_gathers_until(const struct rt_queue *queue);
/* Reaps and starts writes, waiting up to @ns for one to end. */
void rt_queue_pump(struct rt_queue *queue, uint64_t ns);

static inline bool rt_queue_busy(const struct rt_queue *queue)
{
	return (queue->lead_size || queue->written < queue->limit) && !queue->error;
}
