// SPDX-License-Identifier: MIT
#include "user/session/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "user/base/address.h"
#include "user/base/files.h"
#include "user/base/finishing.h"
#include "user/base/log.h"
#include "user/base/privileges.h"
#include "user/protocol/ipc/descriptors.h"
#include "user/session/commits.h"
#include "user/session/flusher.h"
#include "user/session/outputs/lookup.h"
#include "user/session/recovery/launch.h"

#define SETTLE_TIMEOUT_MS 5000
#define LOOKUP_TIMEOUT_MS 60000

static bool await_reply(int fd, int ms)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, ms)) > 0;
}

static bool look_up(struct rt_remote *remote)
{
	struct rt_finisher_message message = { .command = RT_FINISHER_LOOK_UP };
	int fd = rt_finisher_call(&message, NULL, 0);
	struct rt_remote found;
	bool answered;

	if (fd < 0)
		return false;
	answered = !rt_ipc_send(fd, remote, sizeof(*remote), NULL, 0) &&
		   await_reply(fd, LOOKUP_TIMEOUT_MS) &&
		   recv(fd, &found, sizeof(found), 0) == sizeof(found);
	if (answered)
		*remote = found;
	close(fd);
	return answered;
}

static int tell(struct rt_session *session, struct rt_finisher_message *message, const int *fds,
		size_t count)
{
	int err = rt_ipc_send(session->watch.connection, message, sizeof(*message), fds, count);

	if (err)
		rt_watch_end(session);
	return err;
}

/* Replaces the empty buffer. Returns the descriptor, or -1. */
static int share_queue(struct rt_queue *queue)
{
	int fd = queue->shared || queue->queued ? -1 : rt_memory_file(queue->capacity);

	queue->shared |= fd >= 0 && !rt_map_over(queue->buffer, queue->capacity, fd);
	if (fd >= 0)
		madvise(queue->buffer, queue->capacity, MADV_DONTFORK);
	return fd;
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

static void give_segment(void *context, struct rt_sink *sink)
{
	struct rt_session *session = context;
	struct rt_queue *queue = &sink->queue;
	struct rt_finisher_message message = {
		.command = RT_FINISHER_OUTPUT,
		.segment = { sink->number + 1, sink->head.size, queue->seekable },
	};
	int fds[] = { queue->seekable ? reopen(sink) : queue->fd,
		      queue->seekable ? share_queue(queue) : -1 };

	rt_atomic_store(&session->watch.journal->delivered, false, SEQ_CST);
	session->watch.has_output =
		!tell(session, &message, fds, 1 + (fds[1] >= 0 && queue->shared));
	if (queue->seekable)
		close(fds[0]);
	close(fds[1]);
}

/* Returns the output's folder, or -1 if it needs none. */
static int describe(const struct rt_session *session, struct rt_watch *watch)
{
	const struct rt_session_config *config = &session->config;
	const char *name = config->options.output;
	bool has_folder = *name == '/';

	watch->output = session->output;
	watch->pid = config->pid;
	watch->sudo_user = rt_sudo_user;
	watch->parent = getppid();
	watch->lost = (uintptr_t)&session->programs.first->set.controls->lost;
	watch->parent_lost = (uintptr_t)config->parent_lost;
	snprintf(watch->program, sizeof(watch->program), "%s", config->program);
	snprintf(watch->output.path, PATH_MAX, "%s", has_folder ? strrchr(name, '/') + 1 : name);
	return has_folder ? open(dirname(strdupa(name)), O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

static int share_rings(struct rt_session *session, int fd)
{
	const struct ring_set *rings = &session->programs.first->set;
	size_t size = rt_memory_journal_size(&rings->shape);
	void *journal = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			     rt_memory_journal_offset(&rings->shape));

	if (journal == MAP_FAILED)
		return -errno;
	madvise(journal, size, MADV_DONTFORK);
	rt_atomic_store(&session->watch.journal, journal, RELAXED);
	rt_resume_point(journal, &rings->shape, 0)->segment = 1;
	rt_resume_point(journal, &rings->shape, 0)->now = session->pass.span.to;
	rt_watch_note_credentials(session);
	return ring_set_move_to(rings, fd);
}

static int begin(struct rt_session *session)
{
	const struct ring_shape *shape = &session->programs.first->set.shape;
	struct rt_finisher_message message = { .command = RT_FINISHER_WATCH };
	int fds[] = { rt_memory_file(rt_memory_journal_offset(shape) +
				     rt_memory_journal_size(shape)),
		      describe(session, &message.watch) };
	int err = fds[0] < 0 ? fds[0] : share_rings(session, fds[0]);

	session->watch.connection = err ?: rt_finisher_call(&message, fds, 1 + (fds[1] >= 0));
	close(fds[0]);
	close(fds[1]);
	return MIN(session->watch.connection, 0);
}

void rt_watch_begin(struct rt_session *session)
{
	struct rt_feed *feed = &session->outputs.feed;
	int err = feed->exposed ? -ENOSYS : begin(session);

	if (err) {
		rt_watch_end(session);
		rt_log(RINGTRACE_INFO,
		       "no finisher, so the last events die with a program that is killed: %s; set RINGTRACE_RING_DIR",
		       feed->exposed ? "close_range is refused" : rt_strerror(err));
		return;
	}
	feed->on_segment = give_segment;
	feed->context = session;
	rt_atomic_store(&rt_lookup_elsewhere, look_up, RELAXED);
}

static bool can_add_to(const struct rt_sink *sink)
{
	return sink->writing && sink->open && rt_sink_segments(sink) == 1 && !sink->queue.error;
}

bool rt_watch_covers_backlog(const struct rt_sink *sink)
{
	return !sink->queue.seekable ||
	       (sink->queue.shared && !sink->queue.lead_size && can_add_to(sink));
}

static void describe_output(const struct rt_sink *sink, struct rt_resume_point *point)
{
	const struct rt_queue *queue = &sink->queue;
	uint64_t waiting = sink->writing ? 0 : rt_commits_unwritten(sink);

	point->segment = sink->number + 1;
	point->bytes = can_add_to(sink)
			       ? queue->offset + queue->lead_size + queue->queued - queue->written
			       : 0;
	point->queue_end = (queue->queued - queue->origin) % queue->capacity;
	point->before = rt_totals_count(sink->taken) - waiting;
	point->untold = waiting + sink->dropped;
	point->begun = sink->writing;
	/* The one file has failed, and its end is to tell of all that came since. */
	if (sink->output.error && sink->trailer.offset && !sink->target->open) {
		point->segment = sink->number;
		point->bytes = sink->trailer.offset;
		point->untold += sink->trailer.lost;
	}
}

void rt_watch_commit(struct rt_session *session)
{
	struct rt_session_watch *watch = &session->watch;
	struct rt_journal_in_memory *journal = watch->journal;
	const struct rt_sink *sink = session->sinks[0];
	struct rt_resume_point *point;

	if (!journal)
		return;
	if (!journal->commits)
		memcpy(journal->stream, session->header.stream, sizeof(journal->stream));
	journal->sampled = *session->profile.method != '\0';
	if (watch->committed != sink->queue.queued)
		rt_atomic_store(&journal->delivered, false, SEQ_CST);
	watch->committed = sink->queue.queued;
	point = rt_resume_point(journal, &session->programs.first->set.shape, journal->commits + 1);
	describe_output(sink, point);
	point->untold += nt_writer_unreported(session->pass.writer);
	point->now = session->pass.span.to;
	rt_ring_source_mark(session->programs.first, point->rings);
	rt_atomic_store(&journal->commits, journal->commits + 1, SEQ_CST);
	if (watch->has_output && !sink->writing && sink->target->open) {
		watch->has_output = false;
		tell(session, &(struct rt_finisher_message){ .command = RT_FINISHER_OUTPUT }, NULL,
		     0);
	}
}

void rt_watch_note_delivery(struct rt_session *session)
{
	const struct rt_sink *sink = session->sinks[0];

	if (session->watch.journal && sink)
		rt_atomic_store(&session->watch.journal->delivered,
				can_add_to(sink) && !sink->queue.lead_size &&
					sink->queue.written == session->watch.committed,
				SEQ_CST);
}

void rt_watch_note_credentials(struct rt_session *session)
{
	struct rt_journal_in_memory *journal = session->watch.journal;
	struct rt_credentials now;

	/* Without privileges they cannot change. */
	if (!journal || (journal->commits && !session->watch.privileged))
		return;
	now = (struct rt_credentials){ .uid = geteuid(), .gid = getegid() };
	now.group_count = getgroups(RT_MAX_GROUPS, now.groups);
	now.capabilities = rt_capabilities_of(0).effective;
	session->watch.privileged |= now.capabilities;
	journal->credentials = now;
}

void rt_watch_await_children(struct rt_session *session)
{
	struct rt_finisher_message message = { .command = RT_FINISHER_SETTLE };
	int fd = session->watch.journal && rt_atomic_load(&session->has_children, RELAXED)
			 ? rt_finisher_call(&message, NULL, 0)
			 : -1;

	if (fd < 0)
		return;
	await_reply(fd, SETTLE_TIMEOUT_MS);
	close(fd);
}

void rt_watch_hand_over(struct rt_session *session)
{
	struct rt_finisher_message message = { .command = RT_FINISHER_TAKE_OVER };
	int pidfd = session->watch.journal ? (int)syscall(SYS_pidfd_open, getpid(), 0) : -1;

	if (pidfd >= 0 && !tell(session, &message, &pidfd, 1)) {
		session->handed_over = session->watch.journal;
		rt_atomic_store(&session->watch.journal, NULL, RELAXED);
	}
	close(pidfd);
}

void rt_watch_end(struct rt_session *session)
{
	struct rt_session_watch *watch = &session->watch;

	if (!watch->journal)
		return;
	rt_atomic_store(&watch->journal->state, RT_FINISHED, SEQ_CST);
	munmap(watch->journal, rt_memory_journal_size(&session->programs.first->set.shape));
	rt_atomic_store(&watch->journal, NULL, RELAXED);
	session->outputs.feed.on_segment = NULL;
	if (watch->connection >= 0)
		close(watch->connection);
}
