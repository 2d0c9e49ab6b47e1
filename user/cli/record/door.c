// SPDX-License-Identifier: MIT
/* The recorder's side of the hand-over: where programs ask for rings, and what they are sent. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/cli/record/record.h"
#include "user/ipc/name.h"
#include "user/options/options.h"

#define COMMAND_PATIENCE_MS 5000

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
						 .patience_ms = scope->kind == RT_SCOPE_COMMAND
									? COMMAND_PATIENCE_MS
									: RT_SHORT_PATIENCE_MS,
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
	cli_door_show(door, getpid(), rt_ipc_folder());
	if (door->scope->kind == RT_SCOPE_PROCESS)
		cli_door_show(door, door->scope->pid, rt_ipc_folder());
	return 0;
}

void cli_door_show(struct cli_door *door, pid_t pid, const char *folder)
{
	int listener = cli_beacon_add(&door->beacons, &door->for_forks, cli_open_as(pid, folder));

	if (listener >= 0)
		watch(door, listener, BEACON);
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
	else if (err != -ECONNREFUSED)
		rt_log(RINGTRACE_WARNING,
		       "the %s of process %d are not recorded: %s; check the limits on memory and file size",
		       want == RT_WANT_TIMERS ? "samples" : "events", pid, rt_strerror(err));
}

int cli_door_invite(struct cli_door *door, const struct cli_socket *socket)
{
	struct nt_buffer request = { 0 };
	struct offer offer;
	int fd;

	make_offer(door, socket->pid, RT_WANT_EVENTS, &offer);
	if (offer.grant.error)
		return -ECANCELED;
	rt_ipc_begin(&request, RT_IPC_ATTACH);
	nt_put(&request, &offer.grant, sizeof(offer.grant));
	nt_put(&request, offer.providers, strlen(offer.providers));
	fd = cli_client_send(socket, &request, offer.fds, RT_GRANT_FDS);
	nt_buffer_free(&request);
	close(offer.fds[RT_FD_RINGS]);
	return fd;
}

/* Whether @pid may have rings. If so, gives the secret by which it knows us. */
static bool admit(const struct cli_door *door, pid_t pid, uint64_t *secret)
{
	if (!*secret)
		return cli_scope_has(door->scope, pid);
	if (*secret == door->for_command.question)
		*secret = door->for_command.answer;
	else if (*secret == door->for_forks.question)
		*secret = door->for_forks.answer;
	else
		return false;
	return true;
}

static void answer(struct cli_door *door, int fd)
{
	struct rt_handover_question question;
	struct iovec parts[2] = { { &question, sizeof(question) } };
	struct sockaddr_un from;
	struct offer offer;
	struct ucred peer;
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(peer))];
	} control;
	struct msghdr message = { &from, sizeof(from), parts, 1, &control, sizeof(control), 0 };

	/* The credentials fill the control buffer, so no descriptor can be slipped in. */
	if (recvmsg(fd, &message, 0) != sizeof(question))
		return;
	memcpy(&peer, CMSG_DATA(&control.header), sizeof(peer));
	if (peer.pid <= 0 || !admit(door, peer.pid, &question.secret))
		return;
	make_offer(door, peer.pid, question.want, &offer);
	offer.grant.secret = question.secret;
	parts[0] = (struct iovec){ &offer.grant, sizeof(offer.grant) };
	parts[1] = (struct iovec){ (char *)offer.providers, strlen(offer.providers) };
	message.msg_iovlen = 2;
	cli_send_fds(fd, message, offer.fds, offer.grant.error ? 0 : RT_GRANT_FDS);
	if (!offer.grant.error)
		close(offer.fds[RT_FD_RINGS]);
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

	if (fd < 0)
		return;
	if (*caller)
		close(*caller);
	*caller = fd;
	watch(door, fd, CALLER);
}

void cli_door_serve(struct cli_door *door)
{
	struct epoll_event event;
	int fd;

	if (epoll_wait(door->poller, &event, 1, 0) != 1)
		return;
	fd = (int)event.data.u64;
	if (event.data.u64 >> 32 == BEACON) {
		let_in(door, fd);
		return;
	}
	answer(door, fd);
	hang_up(door, fd);
}

void cli_door_close(struct cli_door *door)
{
	if (door->notice)
		ring_store(&door->notice->ending, 1, RELEASE);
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
		ring_store(&door->notice->owner, 0, RELEASE);
}
