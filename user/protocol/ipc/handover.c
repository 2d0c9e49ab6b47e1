// SPDX-License-Identifier: MIT
#include "user/protocol/ipc/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "ring/overflow.h"
#include "user/base/proc_stat.h"
#include "user/base/system.h"
#include "user/protocol/ipc/descriptors.h"
#include "user/protocol/ipc/name.h"
#include "user/protocol/options/providers.h"

#define FILE_PREFIX "ringtrace-recorder-"
#define WAIT_SLICE_MS 5
#define LEAST_BYTES (256 << 10)
#define SHOW_SLICE (50 * RT_MS) /* nobody wakes us if the recorder ends */

void rt_address_format(const struct rt_address *address, char text[RT_ADDRESS_SIZE])
{
	snprintf(text, RT_ADDRESS_SIZE, "%lx.%lx.%lx.%lx.%lx:%s", address->name, address->question,
		 address->answer, address->root, address->timeout_ms, address->folder ?: "");
}

struct rt_address rt_address_parse(const char *text)
{
	uint64_t parts[5];
	char *end = (char *)text;

	for (int i = 0; i < 5; i++)
		parts[i] = strtoull(end + (*end == '.'), &end, 16);
	return (struct rt_address){
		parts[0],	    parts[1], parts[2], parts[3], parts[4] ?: RT_TIMEOUT_MS,
		end + (*end == ':')
	};
}

size_t rt_address_abstract(const struct rt_address *address, struct sockaddr_un *socket)
{
	return rt_unix_address(socket, true, "ringtrace-%lx", address->name);
}

size_t rt_address_file(const struct rt_address *address, const char *folder,
		       struct sockaddr_un *socket)
{
	return *folder ? rt_unix_address(socket, false, "%s/" FILE_PREFIX "%lx-%lx", folder,
					 address->root, address->name)
		       : 0;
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

const char *rt_terms_path(const struct sockaddr_un *socket, char path[RT_TERMS_PATH_SIZE])
{
	snprintf(path, RT_TERMS_PATH_SIZE, "%s.rings", socket->sun_path);
	return path;
}

static bool is_trusted(uid_t uid)
{
	return !uid || uid == geteuid();
}

/* In @folder, or at the abstract name for NULL. Returns a descriptor, which never blocks. */
static int reach(const struct rt_address *address, const char *folder)
{
	struct sockaddr unnamed = { AF_UNIX, "" };
	struct sockaddr_un to;
	int fd, err = 0;

	if (!(folder ? rt_address_file(address, folder, &to) : rt_address_abstract(address, &to)))
		return -EINVAL;
	fd = rt_unix_connect(&to, folder ? SOCK_SEQPACKET : SOCK_DGRAM);
	if (fd < 0)
		return fd;
	if (folder && !is_trusted(rt_unix_peer(fd).uid))
		err = -EPERM;
	/* The kernel picks a name, which the answer to a datagram needs. */
	if (!folder && bind(fd, &unnamed, sizeof(unnamed.sa_family)))
		err = -errno;
	if (err)
		close(fd);
	return err ?: fd;
}

static int reach_any(const struct rt_address *address)
{
	int fd = reach(address, rt_ipc_folder());

	if (fd >= 0 || !address->question)
		return fd;
	fd = reach(address, address->folder);
	return fd >= 0 ? fd : reach(address, NULL);
}

static bool is_stopped(pid_t pid)
{
	struct rt_stat stat;

	return pid && !rt_stat_read(&stat, pid, pid) && stat.state == 'T';
}

static int await(int fd, short events, const struct rt_address *address)
{
	uint64_t deadline = rt_now() + address->timeout_ms * RT_MS;

	while (poll(&(struct pollfd){ fd, events, 0 }, 1, WAIT_SLICE_MS) < 1)
		if (rt_now() > deadline || is_stopped(rt_unix_peer(fd).pid))
			return -ETIMEDOUT;
	return 0;
}

static int ask(int fd, const struct rt_address *address, enum rt_want want, const int *rings)
{
	struct rt_handover_question question = { address->question, want };

	return await(fd, POLLOUT, address)
		       ?: rt_ipc_send(fd, &question, sizeof(question), rings, !!rings);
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
	/* Private, as Linux before 6.7 shares no sealed file. Never written, so never copied. */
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
	handover->rings.overflow_steps = &((struct rt_bell_page *)handover->bell)->overflow_steps;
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
	int fds[RT_GRANT_FDS], err;
	ssize_t size = rt_ipc_receive(fd, parts, 2, fds);

	if (size < 0)
		err = (int)size;
	else if ((size_t)size < sizeof(grant) || grant.secret != address->answer)
		err = size ? -EPROTO : -ECONNREFUSED;
	else
		err = rt_handover_map(handover, &grant, fds);
	if (!err && handover->providers)
		handover->providers[size - sizeof(grant)] = '\0';
	rt_ipc_close_all(fds);
	return err;
}

static bool read_terms(const struct rt_address *address, const char *folder,
		       struct rt_handover_terms *terms, char *providers)
{
	struct iovec parts[] = { { terms, sizeof(*terms) },
				 { providers, providers ? RT_MAX_PROVIDERS_SIZE - 1 : 0 } };
	char path[RT_TERMS_PATH_SIZE];
	struct sockaddr_un socket;
	struct stat file;
	ssize_t size = -1;
	int fd;

	if (!rt_address_file(address, folder, &socket))
		return false;
	fd = open(rt_terms_path(&socket, path), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (fd < 0)
		return false;
	if (!fstat(fd, &file) && is_trusted(file.st_uid))
		size = readv(fd, parts, 2) - (ssize_t)sizeof(*terms);
	close(fd);
	if (size >= 0 && providers)
		providers[size] = '\0';
	return size >= 0;
}

/* Returns their file. Its lock lasts as long as the mapping, as that of lent rings does. */
static int make_rings(struct ring_set *rings, struct ring_shape shape)
{
	int fd = rt_memory_file(0), err;

	if (fd < 0)
		return fd;
	err = ring_shape_fit(&shape, 0) ?: ring_set_create(rings, &shape, fd);
	if (err == -ENOMEM && !ring_shape_for(&shape, 1, LEAST_BYTES))
		err = ring_set_create(rings, &shape, fd);
	if (err) {
		close(fd);
		return err;
	}
	fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL);
	flock(fd, LOCK_SH);
	return fd;
}

/* Private stand-ins for the bell and the notice that a grant would have brought. */
static int make_pages(struct rt_handover *handover, const char *address, pid_t recorder)
{
	size_t page = getpagesize();
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rt_notice *notice = (void *)(pages + page);

	if (pages == MAP_FAILED)
		return -errno;
	*notice = (struct rt_notice){ .owner = FUTEX_TID_MASK, .pid = recorder };
	memccpy(notice->address, address, '\0', sizeof(notice->address) - 1);
	handover->bell = (uint32_t *)pages;
	handover->rings.reader = &notice->owner;
	return 0;
}

static int offer_own_rings(struct rt_handover *handover, const char *text)
{
	struct rt_address address = rt_address_parse(text);
	struct rt_handover_terms terms = { 0 };
	int fd = reach_any(&address), rings, err;

	if (fd < 0)
		return fd;
	if (handover->providers)
		*handover->providers = '\0';
	if (!read_terms(&address, rt_ipc_folder(), &terms, handover->providers) &&
	    !read_terms(&address, address.folder, &terms, handover->providers))
		ring_shape_default(&terms.shape, ring_possible_cpus());
	handover->wait_ms = terms.wait_ms;
	rings = make_rings(&handover->rings, terms.shape);
	err = rings < 0 ? rings
			: ask(fd, &address, RT_WANT_READER, &rings)
				  ?: make_pages(handover, text, rt_unix_peer(fd).pid);
	if (err && rings >= 0)
		ring_set_unmap(&handover->rings);
	if (rings >= 0)
		close(rings);
	close(fd);
	return err;
}

static bool is_shortage_or_timeout(int err)
{
	return err == -ETIMEDOUT || err == -ENOMEM || err == -EFBIG || err == -ENFILE ||
	       err == -ENOBUFS;
}

int rt_handover_request(struct rt_handover *handover, const char *text, enum rt_want want)
{
	struct rt_address address = rt_address_parse(text);
	int fd = reach_any(&address), err;

	if (fd < 0)
		return fd;
	handover->providers = want == RT_WANT_EVENTS ? malloc(RT_MAX_PROVIDERS_SIZE) : NULL;
	if (want == RT_WANT_EVENTS && !handover->providers)
		err = -ENOMEM;
	else
		err = ask(fd, &address, want, NULL)
			      ?: await(fd, POLLIN, &address)
					 ?: take_grant(fd, &address, handover);
	close(fd);
	if ((want == RT_WANT_HOOKS || handover->providers) && is_shortage_or_timeout(err))
		err = offer_own_rings(handover, text);
	if (err)
		free(handover->providers);
	return err;
}

void rt_handover_unmap_bell(uint32_t *bell)
{
	munmap(bell, 2 * (size_t)getpagesize());
}

void rt_handover_show_within(const struct ring_set *rings, uint32_t *bell, uint64_t timeout)
{
	uint32_t *showing = &rings->header->showing;
	uint64_t deadline = rt_now() + timeout;

	if (!rings->header->blind)
		return;
	rt_bell_arm(showing);
	rt_bell_ring(bell);
	while (rt_atomic_load(showing, RELAXED) && !rt_handover_over(rings) && rt_now() < deadline)
		rt_bell_sleep(showing, SHOW_SLICE);
}

const struct rt_notice *rt_handover_notice(const struct ring_set *rings)
{
	return (const struct rt_notice *)rings->reader;
}

bool rt_handover_over(const struct ring_set *rings)
{
	const struct rt_notice *notice = rt_handover_notice(rings);

	return ring_set_orphaned(rings) || rt_atomic_load(&notice->ending, RELAXED) ||
	       rt_atomic_load(&rings->header->dismissed, RELAXED) ||
	       (notice->pid && kill(notice->pid, 0) && errno == ESRCH);
}
