// SPDX-License-Identifier: MIT
/*
 * One datagram each way, on an abstract socket. Anybody can reach that, or take its name once the
 * recorder is gone, so each side shows a secret that only the variable carries.
 */
#include "user/session/handover.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "user/session/log.h"
#include "user/session/options.h"
#include "user/session/providers.h"

#define ADDRESS_FORMAT "%016lx.%016lx.%016lx"
#define DEADLINE_SECONDS 5

struct address {
	uint64_t name, question, answer;
};

struct request {
	uint64_t question;
	uint64_t want;
};

/* The providers follow, and the rings' and the bell's descriptors come along. */
struct reply {
	uint64_t answer;
	int32_t error;
	uint32_t wait_ms;
	uint64_t sample_hz;
};

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(struct ucred))];
};

static struct address served;

/* bind() or connect(). */
static int attach(int fd, uint64_t name, __typeof__(bind) *call)
{
	struct sockaddr_un socket = { AF_UNIX, "" };
	int length =
		snprintf(socket.sun_path + 1, sizeof(socket.sun_path) - 1, "ringtrace-%lx", name);

	return call(fd, (struct sockaddr *)&socket,
		    offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

int rt_handover_listen(char address[RT_ADDRESS_SIZE])
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), err;

	if (fd >= 0 && getrandom(&served, sizeof(served), GRND_INSECURE) == sizeof(served) &&
	    !setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) &&
	    !attach(fd, served.name, bind)) {
		snprintf(address, RT_ADDRESS_SIZE, ADDRESS_FORMAT, served.name, served.question,
			 served.answer);
		return fd;
	}
	err = -errno;
	if (fd >= 0)
		close(fd);
	return rt_fail(err, "cannot open a socket for the command's events: %s", rt_strerror(err));
}

static int send_reply(int listener, struct msghdr message, int err, const struct rt_grant *grant)
{
	struct reply reply = { served.answer, err, err ? 0 : rt_options_wait_ms(grant->options),
			       err ? 0 : grant->options->sample_hz };
	const char *providers = err ? "" : grant->options->providers;
	struct iovec parts[] = { { &reply, sizeof(reply) },
				 { (char *)providers, strlen(providers) } };
	int fds[] = { grant->rings, grant->bell };
	union control control = { .room = "" };

	control.header = (struct cmsghdr){ CMSG_LEN(sizeof(fds)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(&control.header), fds, sizeof(fds));
	message.msg_iov = parts;
	message.msg_iovlen = 2;
	message.msg_control = &control;
	message.msg_controllen = err ? 0 : CMSG_SPACE(sizeof(fds));
	return sendmsg(listener, &message, MSG_NOSIGNAL) < 0 ? -errno : err;
}

void rt_handover_serve(int listener, struct rt_session *session)
{
	struct sockaddr_un from;
	union control control;
	struct request request;
	struct iovec part = { &request, sizeof(request) };
	struct msghdr message = { &from, sizeof(from), &part, 1, &control, sizeof(control), 0 };
	struct rt_grant grant = { .rings = -1 };
	struct ucred peer;
	int err;

	/* The credentials fill the control buffer, so no descriptor can be slipped in. */
	if (recvmsg(listener, &message, 0) != sizeof(request) ||
	    request.question != served.question)
		return;
	memcpy(&peer, CMSG_DATA(&control.header), sizeof(peer));
	err = rt_session_grant(session, peer.pid, request.want, &grant);
	err = send_reply(listener, message, err, &grant);
	if (grant.rings >= 0)
		close(grant.rings);
	if (err && err != -ECONNREFUSED)
		rt_log(RINGTRACE_WARNING,
		       "the %s of process %d are not recorded: %s; check the limits on memory and file size",
		       request.want == RT_WANT_TIMERS ? "samples" : "events", peer.pid,
		       rt_strerror(err));
}

static int ask(int fd, const struct address *address, enum rt_want want)
{
	struct request request = { address->question, want };
	struct timeval deadline = { .tv_sec = DEADLINE_SECONDS };
	sa_family_t any_name = AF_UNIX;

	if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &deadline, sizeof(deadline)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &deadline, sizeof(deadline)) ||
	    bind(fd, (struct sockaddr *)&any_name, sizeof(any_name)) ||
	    attach(fd, address->name, connect) ||
	    TEMP_FAILURE_RETRY(send(fd, &request, sizeof(request), MSG_NOSIGNAL)) < 0)
		return -errno;
	return 0;
}

static int map_grant(struct rt_handover *handover, const int fds[2])
{
	int err;

	handover->bell =
		mmap(NULL, sizeof(*handover->bell), PROT_READ | PROT_WRITE, MAP_SHARED, fds[1], 0);
	if (handover->bell == MAP_FAILED)
		return -errno;
	err = ring_set_open(&handover->rings, fds[0]);
	if (err)
		rt_handover_unmap_bell(handover->bell);
	return err;
}

static int take_reply(int fd, const struct address *address, struct rt_handover *handover)
{
	struct reply reply;
	struct iovec parts[] = { { &reply, sizeof(reply) },
				 { handover->providers,
				   handover->providers ? RT_MAX_PROVIDERS_SIZE - 1 : 0 } };
	union control control = { .room = "" };
	struct msghdr message = { NULL, 0, parts, 2, &control, CMSG_LEN(2 * sizeof(int)), 0 };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(fd, &message, MSG_CMSG_CLOEXEC));
	int fds[] = { -1, -1 }, err;

	if (size < 0)
		return errno == EAGAIN ? -ETIMEDOUT : -errno;
	if (control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
	if ((size_t)size < sizeof(reply) || reply.answer != address->answer) {
		err = -EPROTO;
	} else {
		if (handover->providers)
			handover->providers[size - sizeof(reply)] = '\0';
		handover->sample_hz = reply.sample_hz;
		handover->wait_ms = reply.wait_ms;
		err = reply.error ?: map_grant(handover, fds);
	}
	for (int i = 0; i < 2 && fds[i] >= 0; i++)
		close(fds[i]);
	return err;
}

static struct address parse_address(const char *text)
{
	uint64_t parts[3];
	char *end = (char *)text;

	for (int i = 0; i < 3; i++)
		parts[i] = strtoull(end + (*end == '.'), &end, 16);
	return (struct address){ parts[0], parts[1], parts[2] };
}

int rt_handover_request(struct rt_handover *handover, const char *text, enum rt_want want)
{
	struct address address = parse_address(text);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), err;

	if (fd < 0)
		return -errno;
	handover->providers = want == RT_WANT_EVENTS ? malloc(RT_MAX_PROVIDERS_SIZE) : NULL;
	err = want == RT_WANT_EVENTS && !handover->providers ? -ENOMEM : ask(fd, &address, want);
	err = err ?: take_reply(fd, &address, handover);
	if (err)
		free(handover->providers);
	close(fd);
	return err;
}

void rt_handover_unmap_bell(uint32_t *bell)
{
	munmap(bell, sizeof(*bell));
}
