// SPDX-License-Identifier: MIT
/* The recorder's side of the hand-over: where programs ask for rings, and what they are sent. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/protocol/ipc/descriptors.h"
#include "user/protocol/ipc/name.h"
#include "user/protocol/options/options.h"
#include "user/tools/cli/record/record.h"

/* Of those who wait at the end: each takes a turn to come in, and one to ask. */
#define LAST_TURNS (4 * SOMAXCONN)

/* What a descriptor is, in the high half of its epoll data. */
enum role {
	MAILBOX,
	BEACON,
	CALLER
};

struct offer {
	struct rt_handover_grant grant;
	const char *providers;
	int fds[RT_GRANT_FDS];
};

static int watch(struct cli_door *door, int fd, enum role role)
{
	struct epoll_event event = { EPOLLIN, { .u64 = (uint64_t)role << 32 | (uint32_t)fd } };

	return setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int))
		       ?: epoll_ctl(door->poller, EPOLL_CTL_ADD, fd, &event);
}

/* Not by a pthread mutex, whose links would show our addresses to every program. */
static void hold_until_death(uint32_t *futex)
{
	static struct robust_list_head head;
	static struct robust_list entry = { &head.list };

	*futex = gettid();
	head = (struct robust_list_head){ { &entry },
					  (long)((uintptr_t)futex - (uintptr_t)&entry),
					  NULL };
	/* qemu-user has no such call. */
	if (syscall(SYS_set_robust_list, &head, sizeof(head)))
		rt_log(RINGTRACE_INFO,
		       "programs will not notice if we are killed: robust futexes: %s",
		       rt_strerror(-errno));
}

static int post_notice(struct cli_door *door)
{
	int fd = door->notice_fd = memfd_create("ringtrace", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct rt_notice *notice = MAP_FAILED;

	if (fd >= 0 && !ftruncate(fd, sizeof(*notice)))
		notice = mmap(NULL, sizeof(*notice), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (notice == MAP_FAILED)
		return -1;
	door->notice = notice;
	hold_until_death(&notice->owner);
	return fcntl(fd, F_ADD_SEALS,
		     F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL);
}

static int open_mailbox(struct cli_door *door)
{
	struct sockaddr_un name;
	size_t size = rt_address_abstract(&door->for_forks, &name);

	door->mailbox = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	return door->mailbox < 0 || watch(door, door->mailbox, MAILBOX) ||
	       bind(door->mailbox, (struct sockaddr *)&name, size);
}

/* The process whose descendants are to look for us. A command is not there yet, but is ours. */
static uint64_t root_of(const struct cli_scope *scope)
{
	return scope->kind >= RT_SCOPE_CGROUP ? 0 : rt_ipc_start_time(scope->pid);
}

int cli_door_name(struct cli_door *door, const struct cli_scope *scope)
{
	uint64_t random[5];

	if (getrandom(random, sizeof(random), GRND_INSECURE) != sizeof(random))
		return rt_fail(-EIO, "cannot get random numbers: %s", rt_strerror(-errno));
	*door = (struct cli_door){ .scope = scope, .poller = -1, .mailbox = -1, .notice_fd = -1 };
	door->for_command = (struct rt_address){ random[0],
						 random[1],
						 random[2],
						 root_of(scope),
						 .patience_ms = RT_PATIENCE_MS,
						 .folder = rt_ipc_folder() };
	door->for_forks = door->for_command;
	door->for_forks.question = random[3];
	door->for_forks.answer = random[4];
	return 0;
}

int cli_door_open(struct cli_door *door, struct rt_session *session)
{
	door->session = session;
	door->poller = epoll_create1(EPOLL_CLOEXEC);
	if (door->poller < 0 || open_mailbox(door) || post_notice(door))
		return rt_fail(-EIO, "cannot open a socket for the programs' events: %s",
			       rt_strerror(-errno));
	rt_address_format(&door->for_forks, door->notice->address);
	rt_session_await_newcomers(session, door->poller, &door->busy);
	cli_door_show(door, getpid(), rt_ipc_folder());
	if (door->scope->kind == RT_SCOPE_PROCESS)
		cli_door_show(door, door->scope->pid, rt_ipc_folder());
	return 0;
}

void cli_door_show(struct cli_door *door, pid_t pid, const char *folder)
{
	int listener = cli_beacon_add(&door->beacons, &door->for_forks, cli_open_as(pid, folder),
				      door->session);

	if (listener >= 0)
		watch(door, listener, BEACON);
}

static const char *remedy(int err)
{
	switch (err) {
	case -EMFILE:
		return "raise the limit on files (ulimit -n)";
	case -EFBIG:
		return "raise the file size limit (ulimit -f)";
	default:
		return "raise the memory limit, or give a smaller --buffer-mb";
	}
}

static void warn_of(pid_t pid, enum rt_want want, int err)
{
	if (err && err != -ECONNREFUSED)
		rt_log(RINGTRACE_WARNING, "the %s of process %d are not recorded: %s; %s",
		       want == RT_WANT_TIMERS ? "samples" : "events", pid, rt_strerror(err),
		       remedy(err));
}

/* Fills in @offer, or only its error. The caller closes the rings. */
static void make_offer(struct cli_door *door, pid_t pid, enum rt_want want, struct offer *offer)
{
	struct rt_grant grant;
	int err = rt_session_grant(door->session, pid, want, &grant);

	*offer = (struct offer){ .grant.error = err, .providers = "" };
	if (!err)
		*offer = (struct offer){
			.grant = { .wait_ms = rt_options_wait_ms(grant.options),
				   .sample_hz = grant.options->sample_hz },
			.providers = grant.options->providers,
			.fds = { grant.rings, grant.bell, door->notice_fd },
		};
}

int cli_door_invite(struct cli_door *door, const struct cli_socket *socket)
{
	struct rt_buffer request = { 0 };
	struct offer offer;
	int fd;

	make_offer(door, socket->pid, RT_WANT_EVENTS, &offer);
	warn_of(socket->pid, RT_WANT_EVENTS, offer.grant.error);
	if (offer.grant.error)
		return -ECANCELED;
	rt_ipc_begin(&request, RT_IPC_ATTACH);
	rt_put(&request, &offer.grant, sizeof(offer.grant));
	rt_put(&request, offer.providers, strlen(offer.providers));
	fd = cli_client_send(socket, &request, offer.fds, RT_GRANT_FDS);
	rt_buffer_free(&request);
	close(offer.fds[RT_FD_RINGS]);
	return fd;
}

/* Whether @peer may have rings. If so, gives the secret by which it knows us. */
static bool admit(const struct cli_door *door, const struct ucred *peer, uint64_t *secret)
{
	/* One that has ended while it waited had looked at its ancestors itself. */
	if (!*secret && kill(peer->pid, 0) && errno == ESRCH)
		return door->scope->kind != RT_SCOPE_CGROUP &&
		       (!peer->uid || peer->uid == getuid());
	if (!*secret)
		return cli_scope_has(door->scope, peer->pid);
	if (*secret == door->for_command.question)
		*secret = door->for_command.answer;
	else if (*secret == door->for_forks.question)
		*secret = door->for_forks.answer;
	else
		return false;
	return true;
}

static void grant(struct cli_door *door, int fd, struct msghdr reply, pid_t pid,
		  const struct rt_handover_question *question)
{
	struct offer offer;
	struct iovec parts[2];

	make_offer(door, pid, question->want, &offer);
	/* A program that wants rings for events makes them itself. */
	if (question->want == RT_WANT_TIMERS)
		warn_of(pid, RT_WANT_TIMERS, offer.grant.error);
	else if (offer.grant.error)
		offer.grant.error = -ENOBUFS;
	offer.grant.secret = question->secret;
	parts[0] = (struct iovec){ &offer.grant, sizeof(offer.grant) };
	parts[1] = (struct iovec){ (char *)offer.providers, strlen(offer.providers) };
	reply.msg_iov = parts;
	reply.msg_iovlen = 2;
	rt_ipc_send_parts(fd, reply, offer.fds, offer.grant.error ? 0 : RT_GRANT_FDS);
	if (!offer.grant.error)
		close(offer.fds[RT_FD_RINGS]);
}

static void adopt(struct cli_door *door, pid_t pid, int rings)
{
	int err = rings < 0 ? -EMFILE : rt_session_adopt(door->session, pid, rings);

	warn_of(pid, RT_WANT_READER, err);
	door->failed |= err;
}

static void take_control(struct msghdr *message, struct ucred *peer, int *rings)
{
	for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part))
		if (part->cmsg_type == SCM_CREDENTIALS)
			memcpy(peer, CMSG_DATA(part), sizeof(*peer));
		else if (part->cmsg_type == SCM_RIGHTS)
			memcpy(rings, CMSG_DATA(part), sizeof(*rings));
}

static void answer(struct cli_door *door, int fd)
{
	struct rt_handover_question question;
	struct iovec part = { &question, sizeof(question) };
	struct sockaddr_un from;
	struct ucred peer = { 0 };
	/* It has no room for a second descriptor, which the kernel then closes. */
	char control[CMSG_SPACE(sizeof(peer)) + CMSG_LEN(sizeof(int))] __attribute__((aligned(8)));
	struct msghdr message = { &from, sizeof(from), &part, 1, control, sizeof(control), 0 };
	ssize_t size = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
	int rings = -1;
	bool heard;

	if (size >= 0)
		take_control(&message, &peer, &rings);
	heard = size == sizeof(question) && peer.pid > 0 && admit(door, &peer, &question.secret);
	if (heard && question.want == RT_WANT_READER)
		adopt(door, peer.pid, rings);
	else if (heard)
		grant(door, fd, message, peer.pid, &question);
	close(rings);
}

/* Hangs up on @fd, or on everybody for -1. */
static void hang_up(struct cli_door *door, int fd)
{
	for (int *caller = door->callers; caller < door->callers + CLI_MAX_CALLERS; caller++) {
		if (*caller && (fd < 0 || *caller == fd)) {
			close(*caller);
			*caller = 0;
		}
	}
}

/* One who never asks is hung up on when its turn comes round again. */
static void let_in(struct cli_door *door, int listener)
{
	int *caller = &door->callers[door->calls++ % CLI_MAX_CALLERS];
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	door->accept_error = fd < 0 && errno != EAGAIN ? -errno : 0;
	if (fd < 0)
		return;
	if (*caller)
		close(*caller);
	*caller = fd;
	watch(door, fd, CALLER);
}

static bool serve(struct cli_door *door)
{
	struct epoll_event event;
	int fd;

	if (epoll_wait(door->poller, &event, 1, 0) != 1)
		return false;
	fd = (int)event.data.u64;
	if (event.data.u64 >> 32 == BEACON) {
		let_in(door, fd);
	} else {
		answer(door, fd);
		hang_up(door, fd);
	}
	return true;
}

bool cli_door_serve(struct cli_door *door)
{
	bool served;

	rt_atomic_store(&door->busy, true, SEQ_CST);
	served = serve(door);
	rt_atomic_store(&door->busy, false, RELEASE);
	return served;
}

void cli_door_close(struct cli_door *door)
{
	for (int turn = 0; turn < LAST_TURNS && cli_door_serve(door); turn++)
		continue;
	if (door->accept_error) {
		rt_log(RINGTRACE_WARNING, "the events of some programs are not recorded: %s; %s",
		       rt_strerror(door->accept_error), remedy(door->accept_error));
		door->failed = true;
	}
	if (door->session)
		rt_session_await_newcomers(door->session, -1, NULL);
	if (door->notice)
		rt_atomic_store(&door->notice->ending, 1, RELEASE);
	cli_beacons_remove(&door->beacons);
	hang_up(door, -1);
	close(door->mailbox);
	close(door->poller);
	close(door->notice_fd);
	door->poller = door->mailbox = door->notice_fd = -1;
}

void cli_door_leave(struct cli_door *door)
{
	if (door->notice)
		rt_atomic_store(&door->notice->owner, 0, RELEASE);
}
