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
#include "user/base/log.h"
#include "user/base/privileges.h"
#include "user/protocol/ipc/descriptors.h"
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

static void give_segment(void *context, struct rt_sink *sink)
{
	struct rt_session *session = context;
	int fds[2];
	struct rt_finisher_message message = { .command = RT_FINISHER_OUTPUT,
					       .segment = rt_sink_lend(sink, fds) };

	rt_atomic_store(&session->watch.journal->delivered, false, SEQ_CST);
	session->watch.has_output = !tell(session, &message, fds, 1 + (fds[1] >= 0));
	if (message.segment.seekable)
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
	snprintf(watch->program, sizeof(watch->program), "%.63s", session->program);
	snprintf(watch->output.path, PATH_MAX, "%s", has_folder ? strrchr(name, '/') + 1 : name);
	return has_folder ? open(dirname(strdupa(name)), O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

static int share_rings(struct rt_session *session, int fd)
{
	const struct ring_set *rings = &session->programs.first->set;
	struct rt_journal_in_memory *shared = rt_journal_map(
		fd, rt_memory_journal_offset(&rings->shape), rt_memory_journal_size(&rings->shape));

	if (!shared)
		return -errno;
	shared->positions[0].mark.segment = 1;
	rt_commit_at(&shared->journal, &rings->shape, 0)->now = session->pass.span.to;
	rt_atomic_store(&session->watch.journal, shared, RELAXED);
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

void rt_watch_commit(struct rt_session *session, const struct rt_sink_position *position)
{
	struct rt_session_watch *watch = &session->watch;
	struct rt_journal_in_memory *shared = watch->journal;

	shared->sampled = *session->profile.method != '\0';
	if (watch->committed != position->queued)
		rt_atomic_store(&shared->delivered, false, SEQ_CST);
	watch->committed = position->queued;
	shared->positions[(shared->journal.commits + 1) % 2] = *position;
	rt_journal_commit(&shared->journal, session->programs.first, session->pass.span.to,
			  session->header.stream, position->mark);
	if (position->between && watch->has_output)
		tell(session, &(struct rt_finisher_message){ .command = RT_FINISHER_OUTPUT }, NULL,
		     0);
	watch->has_output &= !position->between;
}

bool rt_watch_note_delivery(struct rt_session *session)
{
	bool delivered;

	if (!session->watch.journal || !session->sinks[0])
		return false;
	delivered = rt_sink_has_delivered(session->sinks[0], session->watch.committed);
	rt_atomic_store(&session->watch.journal->delivered, delivered, SEQ_CST);
	return delivered;
}

void rt_watch_note_credentials(struct rt_session *session)
{
	struct rt_journal_in_memory *journal = session->watch.journal;
	struct rt_credentials now;

	/* Without privileges they cannot change. */
	if (!journal || (journal->journal.commits && !session->watch.privileged))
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
