// SPDX-License-Identifier: MIT
#include "user/session/outputs/resume.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "user/base/address.h"
#include "user/base/files.h"
#include "user/base/finishing.h"
#include "user/base/system.h"
#include "user/session/outputs/path.h"
#include "user/session/outputs/sink.h"

static bool can_add_to(const struct rt_sink *sink)
{
	return sink->outlet == RT_OUTLET_WRITING && rt_sink_oldest_is_open(sink) &&
	       !sink->queue.error;
}

struct rt_sink_position rt_sink_position(struct rt_sink *sink, uint64_t unreported)
{
	const struct rt_segment *oldest = rt_fifo_at(&sink->segments, 0);
	const struct rt_queue *queue = &sink->queue;
	uint64_t taken = rt_totals_count(sink->taken), lost = sink->dropped + unreported;
	/* What a failing disk has not taken counts too, so that it is told as lost. */
	uint64_t unfinished = sink->untold + (oldest ? taken - rt_totals_count(oldest->from) : 0);
	bool begun = sink->outlet == RT_OUTLET_WRITING;
	bool failed = sink->outlet == RT_OUTLET_FAILED && !sink->target->open;
	bool addable = can_add_to(sink);

	sink->batch.committed = sink->batch.start;
	return (struct rt_sink_position){
		.mark = { sink->number + 1, addable ? sink->unpacked_head + sink->unpacked : 0,
			  unfinished + lost },
		.size = addable ? queue->offset + queue->lead_size + queue->queued - queue->written
				: 0,
		.queued = queue->queued,
		.queue_end = (queue->queued - queue->origin) % queue->capacity,
		.batch_start = queue->capacity + sink->batch.start,
		.batch_size = addable ? sink->batch.size : 0,
		.before = taken - (begun ? 0 : unfinished),
		.untold = lost + (begun ? 0 : unfinished) + (failed ? sink->trailer.lost : 0),
		.trailer = failed ? sink->trailer.offset : 0,
		.begun = begun,
		.between = !begun && sink->target->open,
	};
}

bool rt_sink_has_delivered(const struct rt_sink *sink, uint64_t queued)
{
	return can_add_to(sink) && !sink->queue.lead_size && sink->queue.written == queued;
}

bool rt_sink_backlog_is_shared(const struct rt_sink *sink)
{
	return !sink->queue.seekable ||
	       (sink->queue.shared && !sink->queue.lead_size && can_add_to(sink));
}

/* Replaces the empty buffer with a memory file, once. Returns its descriptor, or -1. */
static int share_queue(struct rt_sink *sink)
{
	struct rt_queue *queue = &sink->queue;
	int fd = queue->shared || queue->queued || sink->batch.size ? -1
								    : rt_memory_file(queue->mapped);

	if (fd < 0)
		return -1;
	queue->shared = !rt_map_over(queue->buffer, queue->mapped, fd);
	madvise(queue->buffer, queue->mapped, MADV_DONTFORK);
	if (!queue->shared)
		close(fd);
	return queue->shared ? fd : -1;
}

/* The flock() must go with the writer, so the finisher gets an open file of its own. */
static int reopen(const struct rt_sink *sink)
{
	struct flock lock = RT_FINISHER_LOCK;
	struct stat file;
	int fd = fstat(sink->queue.fd, &file) || !rt_is_file(sink->path, &file)
			 ? -1
			 : open(sink->path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	if (fd >= 0)
		fcntl(fd, F_OFD_SETLK, &lock);
	return fd;
}

struct rt_segment_start rt_sink_lend(struct rt_sink *sink, int fds[2])
{
	struct rt_queue *queue = &sink->queue;

	fds[0] = queue->seekable ? reopen(sink) : queue->fd;
	fds[1] = queue->seekable ? share_queue(sink) : -1;
	return (struct rt_segment_start){ sink->number + 1, sink->head.size, queue->capacity,
					  queue->seekable };
}

/* Writes the @size bytes that end at @end. They may wrap around the queue's @capacity. */
static int write_backlog(int fd, const uint8_t *queue, uint64_t capacity, uint64_t end,
			 uint64_t size)
{
	uint64_t wrapped = size - MIN(size, end);

	if (size > capacity || end > capacity)
		return -EPROTO;
	return rt_write_all(fd, queue + capacity - wrapped, wrapped)
		       ?: rt_write_all(fd, queue + end - (size - wrapped), size - wrapped);
}

static int write_unwritten(const struct rt_sink_position *position, uint64_t capacity, int fd,
			   int queue_fd, uint64_t backlog)
{
	uint64_t mapped = lseek(queue_fd, 0, SEEK_END);
	uint8_t *queue = mmap(NULL, mapped, PROT_READ, MAP_SHARED, queue_fd, 0);
	struct rt_packer packer = { 0 };
	int err = -EPROTO;

	if (queue == MAP_FAILED)
		return err;
	if (capacity <= mapped &&
	    position->batch_size <= mapped - MIN(position->batch_start, mapped))
		err = write_backlog(fd, queue, capacity, position->queue_end, backlog)
			      ?: rt_pack_to(&packer, fd, queue + position->batch_start,
					    position->batch_size, RT_PACK_WELL);
	rt_packer_free(&packer);
	munmap(queue, mapped);
	return err;
}

int rt_sink_restore(struct rt_sink_position *position, const struct rt_segment_start *segment,
		    int fd, int queue)
{
	uint64_t size = lseek(fd, 0, SEEK_END);
	int err = 0;

	if (!position->size && size >= segment->head_size)
		position->size = segment->head_size;
	size = MIN(size, position->size);
	/* This also waits for a direct write that the program left in flight. */
	if (ftruncate(fd, (off_t)size) || lseek(fd, 0, SEEK_END) < 0)
		return -errno;
	if (size < position->size || position->batch_size)
		err = write_unwritten(position, segment->queue_capacity, fd, queue,
				      position->size - size);
	position->size = lseek(fd, 0, SEEK_END);
	return err;
}

struct rt_output *rt_sink_resume(const struct rt_feed *feed, const struct rt_output_config *config,
				 bool forked, const struct rt_sink_position *position, int fd,
				 bool seekable)
{
	struct rt_sink *sink = NULL;
	char earlier[PATH_MAX];
	struct stat file;

	if (fd < 0 ? rt_sink_open(&sink, feed, config, forked, RT_QUEUE_CAPACITY)
		   : rt_single_adopt(&sink, feed, config->name, fd, RT_QUEUE_CAPACITY))
		return NULL;
	if (fd >= 0) {
		/* Without zstd it stores its frames, which is better than losing them. */
		if (rt_sink_pack_as(sink, config->name) == -ENOMEM)
			return NULL;
		sink->base = position->size;
		sink->queue.seekable = seekable;
		sink->queue.connected = rt_is_stream(config->name);
		sink->output.live = !seekable;
	}
	sink->number = position->mark.segment - 1;
	sink->untold = position->untold;
	sink->taken.lost = position->before + position->untold;
	if (sink->queue.remote && sink->number)
		sink->trouble = -ECONNRESET;
	if (rt_sink_start(sink) && !sink->base)
		return NULL;
	/* The program may have died between making a segment's file and telling the finisher. */
	if (sink->series && rt_path_step(sink->path, -1, earlier) && !lstat(earlier, &file) &&
	    !file.st_size)
		unlink(earlier);
	return &sink->output;
}
