// SPDX-License-Identifier: MIT
#include "user/ipc/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ring/system.h"
#include "user/ipc/name.h"
#include "user/options/providers.h"

#define FILE_PREFIX "ringtrace-recorder-"
#define SHOW_PATIENCE (5 * RING_SECOND)
#define SHOW_SLICE (50 * RING_MS) /* nobody wakes us if the recorder ends */

void rt_address_format(const struct rt_address *address, char text[RT_ADDRESS_SIZE])
{
	snprintf(text, RT_ADDRESS_SIZE, "%lx.%lx.%lx.%lx.%lx:%s", address->name, address->question,
		 address->answer, address->root, address->patience_ms, address->folder ?: "");
}

struct rt_address rt_address_parse(const char *text)
{
	uint64_t parts[5];
	char *end = (char *)text;

	for (int i = 0; i < 5; i++)
		parts[i] = strtoull(end + (*end == '.'), &end, 16);
	return (struct rt_address){
		parts[0],	    parts[1], parts[2], parts[3], parts[4] ?: RT_SHORT_PATIENCE_MS,
		end + (*end == ':')
	};
}

size_t rt_address_abstract(const struct rt_address *address, struct sockaddr_un *socket)
{
	*socket = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(socket->sun_path + 1, sizeof(socket->sun_path) - 1, "ringtrace-%lx",
			address->name);
}

size_t rt_address_file(const struct rt_address *address, const char *folder,
		       struct sockaddr_un *socket)
{
	size_t length = snprintf(socket->sun_path, sizeof(socket->sun_path),
				 "%s/" FILE_PREFIX "%lx-%lx", folder, address->root, address->name);

	socket->sun_family = AF_UNIX;
	return *folder && length < sizeof(socket->sun_path) ? sizeof(*socket) : 0;
}

bool rt_address_of_file(const char *file, struct rt_address *address)
{
	char *end;

	if (strncmp(file, FILE_PREFIX, strlen(FILE_PREFIX)) != 0)
		return false;
	*address = (struct rt_address){ .root = strtoull(file + strlen(FILE_PREFIX), &end, 16) };
	if (*end != '-')
		return false;
	address->name = strtoull(end + 1, &end, 16);
	return !*end;
}

static bool is_trusted(int fd)
{
	struct ucred peer;

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) &&
	       (!peer.uid || peer.uid == geteuid());
}

/* In @folder, or at the abstract name for NULL. Returns a descriptor. */
static int reach(const struct rt_address *address, const char *folder)
{
	struct timeval patience = { (time_t)(address->patience_ms / 1000),
				    (long)(address->patience_ms % 1000 * 1000) };
	struct sockaddr_un to;
	size_t size =
		folder ? rt_address_file(address, folder, &to) : rt_address_abstract(address, &to);
	/* Without blocking, so that a stranger's full queue holds nobody up. */
	int fd = socket(AF_UNIX,
			(folder ? SOCK_SEQPACKET : SOCK_DGRAM) | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
	    err;
	sa_family_t any_name = AF_UNIX;

	if (fd < 0)
		return -errno;
	if (bind(fd, (struct sockaddr *)&any_name, sizeof(any_name)) ||
	    connect(fd, (struct sockaddr *)&to, size) || fcntl(fd, F_SETFL, 0) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)))
		err = -errno;
	else if (folder && !is_trusted(fd))
		err = -EPERM;
	else
		return fd;
	close(fd);
	return err;
}

static int reach_anyhow(const struct rt_address *address)
{
	int fd = reach(address, rt_ipc_folder());

	if (fd >= 0 || !address->question)
		return fd;
	fd = reach(address, address->folder);
	return fd >= 0 ? fd : reach(address, NULL);
}

/* A mapping faults past the end of its file. */
static bool is_whole(const int fds[RT_GRANT_FDS])
{
	struct stat bell, notice;

	return !fstat(fds[RT_FD_BELL], &bell) && bell.st_size &&
	       !fstat(fds[RT_FD_NOTICE], &notice) &&
	       (size_t)notice.st_size >= sizeof(struct rt_notice);
}

/* The bell's page, then the notice's. */
static int map_pages(uint32_t **bell, const int fds[RT_GRANT_FDS])
{
	size_t page = getpagesize();
	char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fds[RT_FD_BELL], 0);
	int err;

	if (pages == MAP_FAILED)
		return -errno;
	*bell = (uint32_t *)pages;
	/* Private, as Linux before 6.7 shares no sealed file. It is never written, so never copied.
	 */
	if (mmap(pages + page, page, PROT_READ, MAP_PRIVATE | MAP_FIXED, fds[RT_FD_NOTICE], 0) !=
	    MAP_FAILED)
		return 0;
	err = -errno;
	rt_handover_unmap_bell(*bell);
	return err;
}

int rt_handover_map(struct rt_handover *handover, const struct rt_handover_grant *grant,
		    const int fds[RT_GRANT_FDS])
{
	int err = grant->error ?: !is_whole(fds) ? -EPROTO : map_pages(&handover->bell, fds);

	if (err)
		return err;
	err = ring_set_open(&handover->rings, fds[RT_FD_RINGS]);
	if (err) {
		rt_handover_unmap_bell(handover->bell);
		return err;
	}
	handover->rings.reader = handover->bell + getpagesize() / sizeof(*handover->bell);
	handover->sample_hz = grant->sample_hz;
	handover->wait_ms = grant->wait_ms;
	return 0;
}

static int take_grant(int fd, const struct rt_address *address, struct rt_handover *handover)
{
	struct rt_handover_grant grant;
	struct iovec parts[] = { { &grant, sizeof(grant) },
				 { handover->providers,
				   handover->providers ? RT_MAX_PROVIDERS_SIZE - 1 : 0 } };
	int fds[RT_GRANT_FDS] = { -1, -1, -1 }, err;
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(fds))];
	} control = { .room = "" };
	struct msghdr message = { NULL, 0, parts, 2, &control, CMSG_LEN(sizeof(fds)), 0 };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(fd, &message, MSG_CMSG_CLOEXEC));

	if (size < 0)
		return errno == EAGAIN ? -ETIMEDOUT : -errno;
	if (control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
	if ((size_t)size < sizeof(grant) || grant.secret != address->answer)
		err = size ? -EPROTO : -ECONNREFUSED;
	else
		err = message.msg_flags & MSG_CTRUNC ? -EMFILE
						     : rt_handover_map(handover, &grant, fds);
	if (!err && handover->providers)
		handover->providers[size - sizeof(grant)] = '\0';
	for (int i = 0; i < RT_GRANT_FDS && fds[i] >= 0; i++)
		close(fds[i]);
	return err;
}

int rt_handover_request(struct rt_handover *handover, const char *text, enum rt_want want)
{
	struct rt_address address = rt_address_parse(text);
	struct rt_handover_question question = { address.question, want };
	int fd = reach_anyhow(&address), err;

	if (fd < 0)
		return fd;
	handover->providers = want == RT_WANT_EVENTS ? malloc(RT_MAX_PROVIDERS_SIZE) : NULL;
	if ((want == RT_WANT_EVENTS && !handover->providers) ||
	    TEMP_FAILURE_RETRY(send(fd, &question, sizeof(question), MSG_NOSIGNAL)) < 0)
		err = -errno;
	else
		err = take_grant(fd, &address, handover);
	if (err)
		free(handover->providers);
	close(fd);
	return err;
}

void rt_handover_unmap_bell(uint32_t *bell)
{
	munmap(bell, 2 * (size_t)getpagesize());
}

void rt_handover_show(const struct ring_set *rings, uint32_t *bell)
{
	uint32_t *showing = &rings->header->showing;
	uint64_t deadline = ring_now() + SHOW_PATIENCE;

	if (!rings->header->blind)
		return;
	ring_bell_arm(showing);
	ring_bell_ring(bell);
	while (ring_load(showing, RELAXED) && !rt_handover_over(rings) && ring_now() < deadline)
		ring_bell_sleep(showing, SHOW_SLICE);
}

const struct rt_notice *rt_handover_notice(const struct ring_set *rings)
{
	return (const struct rt_notice *)rings->reader;
}

bool rt_handover_over(const struct ring_set *rings)
{
	return ring_set_orphaned(rings) || ring_load(&rt_handover_notice(rings)->ending, RELAXED);
}
