// SPDX-License-Identifier: MIT
/* The recorder's side of the hand-over: where programs ask for rings, and what they are sent. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/base/proc_stat.h"
#include "user/protocol/ipc/descriptors.h"
#include "user/protocol/ipc/name.h"
#include "user/protocol/options/options.h"
#include "user/tools/cli/record/record.h"

/* Programs that still wait at the end take one turn to be accepted, and one to ask. */
#define LAST_TURNS (4 * SOMAXCONN)

/* What a descriptor is, in the high half of its epoll data. */
enum role {
	MAILBOX,
	DISCOVERY,
	CALLER
};

struct offer {
	struct rt_handover_grant grant;
	const char *providers;
	int fds[RT_GRANT_FDS];
};

static int watch(struct cli_handover *handover, int fd, enum role role)
{
	struct epoll_event event = { EPOLLIN, { .u64 = (uint64_t)role << 32 | (uint32_t)fd } };

	return setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int))
		       ?: epoll_ctl(handover->poller, EPOLL_CTL_ADD, fd, &event);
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

static int post_notice(struct cli_handover *handover)
{
	int fd = handover->notice_fd = memfd_create("ringtrace", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct rt_notice *notice = MAP_FAILED;

	if (fd >= 0 && !ftruncate(fd, sizeof(*notice)))
		notice = mmap(NULL, sizeof(*notice), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (notice == MAP_FAILED)
		return -1;
	handover->notice = notice;
	hold_until_death(&notice->owner);
	return fcntl(fd, F_ADD_SEALS,
		     F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL);
}

static int open_mailbox(struct cli_handover *handover)
{
	struct sockaddr_un name;
	size_t size = rt_address_abstract(&handover->for_forks, &name);

	handover->mailbox = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	return handover->mailbox < 0 || watch(handover, handover->mailbox, MAILBOX) ||
	       bind(handover->mailbox, (struct sockaddr *)&name, size);
}

int cli_handover_name(struct cli_handover *handover, const struct cli_scope *scope)
{
	/* The process whose descendants are to look for us. A command is not there yet, but is
	 * ours. */
	uint64_t root =
		scope->kind >= RT_SCOPE_CGROUP ? 0 : rt_stat_field(scope->pid, RT_STAT_START_TIME);
	uint64_t random[5];

	if (getrandom(random, sizeof(random), GRND_INSECURE) != sizeof(random))
		return rt_fail(-EIO, "cannot get random numbers: %s", rt_strerror(-errno));
	*handover = (struct cli_handover){
		.scope = scope, .poller = -1, .mailbox = -1, .notice_fd = -1
	};
	handover->for_command = (struct rt_address){ random[0],
						     random[1],
						     random[2],
						     root,
						     .timeout_ms = RT_TIMEOUT_MS,
						     .folder = rt_ipc_folder() };
	handover->for_forks = handover->for_command;
	handover->for_forks.question = random[3];
	handover->for_forks.answer = random[4];
	return 0;
}

int cli_handover_open(struct cli_handover *handover, struct rt_session *session)
{
	handover->session = session;
	handover->poller = epoll_create1(EPOLL_CLOEXEC);
	if (handover->poller < 0 || open_mailbox(handover) || post_notice(handover))
		return rt_fail(-EIO, "cannot open a socket for the programs' events: %s",
			       rt_strerror(-errno));
	rt_address_format(&handover->for_forks, handover->notice->address);
	rt_session_await_newcomers(session, handover->poller, &handover->busy);
	cli_handover_show(handover, getpid(), rt_ipc_folder());
	if (handover->scope->kind == RT_SCOPE_PROCESS)
		cli_handover_show(handover, handover->scope->pid, rt_ipc_folder());
	return 0;
}

void cli_handover_show(struct cli_handover *handover, pid_t pid, const char *folder)
{
	int listener = cli_discovery_add(&handover->discoveries, &handover->for_forks,
					 cli_open_as(pid, folder), handover->session);

	if (listener >= 0)
		watch(handover, listener, DISCOVERY);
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

/* Or only its error. The caller closes the rings. */
static struct offer make_offer(struct cli_handover *handover, pid_t pid, enum rt_want want)
{
	struct rt_grant grant;
	int err = rt_session_grant(handover->session, pid, want, &grant);

	if (err)
		return (struct offer){ .grant.error = err, .providers = "", .fds = { -1 } };
	return (struct offer){
		.grant = { .wait_ms = rt_options_wait_ms(grant.options),
			   .sample_hz = grant.options->sample_hz },
		.providers = grant.options->providers,
		.fds = { grant.rings, grant.bell, handover->notice_fd },
	};
}

int cli_handover_invite(struct cli_handover *handover, const struct cli_socket *socket)
{
	struct rt_buffer request = { 0 };
	struct offer offer = make_offer(handover, socket->pid, RT_WANT_EVENTS);
	int fd;

	warn_of(socket->pid, RT_WANT_EVENTS, offer.grant.error);
	if (offer.grant.error)
		return -ECANCELED;
	rt_put(&request, &offer.grant, sizeof(offer.grant));
	rt_put(&request, offer.providers, strlen(offer.providers));
	fd = request.failed ? -ENOMEM
			    : cli_client_send(cli_socket_connect(socket), RT_IPC_ATTACH, &request,
					      offer.fds, RT_GRANT_FDS);
	rt_buffer_free(&request);
	close(offer.fds[RT_FD_RINGS]);
	return fd;
}

/* Whether @peer may have rings. If so, gives the secret by which it knows us. */
static bool admit(const struct cli_handover *handover, const struct ucred *peer, uint64_t *secret)
{
	/* One that ended while it waited cannot be looked up, but had checked its own ancestors. */
	if (!*secret && kill(peer->pid, 0) && errno == ESRCH)
		return handover->scope->kind != RT_SCOPE_CGROUP &&
		       (!peer->uid || peer->uid == getuid());
	if (!*secret)
		return cli_scope_has(handover->scope, peer->pid);
	if (*secret == handover->for_command.question)
		*secret = handover->for_command.answer;
	else if (*secret == handover->for_forks.question)
		*secret = handover->for_forks.answer;
	else
		return false;
	return true;
}

static void grant(struct cli_handover *handover, int fd, struct msghdr reply, pid_t pid,
		  const struct rt_handover_question *question)
{
	struct offer offer = make_offer(handover, pid, question->want);
	struct iovec parts[] = { { &offer.grant, sizeof(offer.grant) },
				 { (char *)offer.providers, strlen(offer.providers) } };

	/* A program that wants rings for events makes them itself. */
	if (question->want == RT_WANT_TIMERS)
		warn_of(pid, RT_WANT_TIMERS, offer.grant.error);
	else if (offer.grant.error)
		offer.grant.error = -ENOBUFS;
	offer.grant.secret = question->secret;
	reply.msg_iov = parts;
	reply.msg_iovlen = 2;
	rt_ipc_send_parts(fd, reply, offer.fds, offer.grant.error ? 0 : RT_GRANT_FDS);
	close(offer.fds[RT_FD_RINGS]);
}

static void adopt(struct cli_handover *handover, pid_t pid, int rings)
{
	int err = rings < 0 ? -EMFILE : rt_session_adopt(handover->session, pid, rings);

	warn_of(pid, RT_WANT_READER, err);
	handover->failed |= err;
}

static void take_control(struct msghdr *message, struct ucred *peer, int *rings)
{
	for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part))
		if (part->cmsg_type == SCM_CREDENTIALS)
			memcpy(peer, CMSG_DATA(part), sizeof(*peer));
		else if (part->cmsg_type == SCM_RIGHTS)
			memcpy(rings, CMSG_DATA(part), sizeof(*rings));
}

static void answer(struct cli_handover *handover, int fd)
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
	bool admitted;

	if (size >= 0)
		take_control(&message, &peer, &rings);
	admitted = size == sizeof(question) && peer.pid > 0 &&
		   admit(handover, &peer, &question.secret);
	if (admitted && question.want == RT_WANT_READER)
		adopt(handover, peer.pid, rings);
	else if (admitted)
		grant(handover, fd, message, peer.pid, &question);
	close(rings);
}

/* Hangs up on @fd, or on everybody for -1. */
static void hang_up(struct cli_handover *handover, int fd)
{
	for (int *caller = handover->callers; caller < handover->callers + CLI_MAX_CALLERS;
	     caller++) {
		if (*caller && (fd < 0 || *caller == fd)) {
			close(*caller);
			*caller = 0;
		}
	}
}

/* A caller that never asks is closed when its slot is needed again. */
static void accept_caller(struct cli_handover *handover, int listener)
{
	int *caller = &handover->callers[handover->calls++ % CLI_MAX_CALLERS];
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	handover->accept_error = fd < 0 && errno != EAGAIN ? -errno : 0;
	if (fd < 0)
		return;
	if (*caller)
		close(*caller);
	*caller = fd;
	watch(handover, fd, CALLER);
}

bool cli_handover_serve(struct cli_handover *handover)
{
	struct epoll_event event;
	bool served;

	rt_atomic_store(&handover->busy, true, SEQ_CST);
	served = epoll_wait(handover->poller, &event, 1, 0) == 1;
	if (served && event.data.u64 >> 32 == DISCOVERY) {
		accept_caller(handover, (int)event.data.u64);
	} else if (served) {
		answer(handover, (int)event.data.u64);
		hang_up(handover, (int)event.data.u64);
	}
	rt_atomic_store(&handover->busy, false, RELEASE);
	return served;
}

void cli_handover_close(struct cli_handover *handover)
{
	for (int turn = 0; turn < LAST_TURNS && cli_handover_serve(handover); turn++)
		continue;
	if (handover->accept_error) {
		rt_log(RINGTRACE_WARNING, "the events of some programs are not recorded: %s; %s",
		       rt_strerror(handover->accept_error), remedy(handover->accept_error));
		handover->failed = true;
	}
	if (handover->session)
		rt_session_await_newcomers(handover->session, -1, NULL);
	if (handover->notice)
		rt_atomic_store(&handover->notice->ending, 1, RELEASE);
	cli_discovery_remove(&handover->discoveries);
	hang_up(handover, -1);
	close(handover->mailbox);
	close(handover->poller);
	close(handover->notice_fd);
	handover->poller = handover->mailbox = handover->notice_fd = -1;
}

void cli_handover_leave(struct cli_handover *handover)
{
	if (handover->notice)
		rt_atomic_store(&handover->notice->owner, 0, RELEASE);
}
