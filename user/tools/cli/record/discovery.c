// SPDX-License-Identifier: MIT
/* The socket files by which programs find a recorder, one in each folder where they may look. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "user/base/files.h"
#include "user/base/unix_socket.h"
#include "user/tools/cli/record/record.h"

#define MAX_SOCKETS 1024

static void remove_terms(const struct sockaddr_un *name)
{
	char path[RT_TERMS_PATH_SIZE];

	unlink(rt_terms_path(name, path));
}

static void write_terms(const struct sockaddr_un *name, const struct rt_session *session)
{
	struct rt_handover_terms terms = rt_session_terms(session);
	const char *providers = rt_session_providers(session);
	struct iovec parts[] = { { &terms, sizeof(terms) },
				 { (char *)providers, strlen(providers) } };
	char path[RT_TERMS_PATH_SIZE];
	int fd = open(rt_terms_path(name, path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd < 0)
		return;
	if (fchmod(fd, 0644) ||
	    writev(fd, parts, 2) != (ssize_t)(sizeof(terms) + strlen(providers)))
		unlink(path);
	close(fd);
}

/* Removes what killed recorders left. */
static void sweep(const char *path)
{
	struct rt_address address;
	struct sockaddr_un name;

	rt_each_entry(entry, folder, opendir(path))
		if (rt_address_of_file(entry->d_name, &address) &&
		    rt_address_file(&address, path, &name) &&
		    rt_unix_remove_stale(&name, geteuid(), 0))
			remove_terms(&name);
}

/* For every user, as a descendant may have changed its own. A chmod() could be led astray. */
static int listen_at(const struct sockaddr_un *name)
{
	mode_t mask;
	int fd;

	unshare(CLONE_FS); /* so that the other threads keep their mask */
	mask = umask(0111);
	fd = rt_unix_listen(name, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
	umask(mask);
	return fd;
}

int cli_discovery_add(cli_discoveries *discoveries, const struct rt_address *address, int folder,
		      const struct rt_session *session)
{
	struct cli_discovery discovery = { .folder = folder, .listener = -1 };
	char path[32];

	if (folder < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", folder);
	if (rt_count(discoveries) < MAX_SOCKETS &&
	    rt_buffer_reserve(&discoveries->bytes, sizeof(discovery)) &&
	    rt_address_file(address, path, &discovery.name))
		discovery.listener = listen_at(&discovery.name);
	if (discovery.listener < 0) {
		close(folder);
		return -1;
	}
	write_terms(&discovery.name, session);
	sweep(path);
	rt_push(discoveries, discovery);
	return discovery.listener;
}

void cli_discovery_remove(cli_discoveries *discoveries)
{
	rt_each(discovery, discoveries) {
		remove_terms(&discovery->name);
		unlink(discovery->name.sun_path);
		close(discovery->listener);
		close(discovery->folder);
	}
	rt_vector_free(discoveries);
}
