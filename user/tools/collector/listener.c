// SPDX-License-Identifier: MIT
#include "user/tools/collector/listener.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/log.h"

#define UNIX_PREFIX "unix:"
#define LOOPBACK "127.0.0.1"

static int parse_path(struct rt_sockaddr *address, const char *path)
{
	size_t length = strlen(path);

	if (!length || length >= sizeof(address->local.sun_path))
		return rt_fail(-EINVAL, "--listen unix:PATH needs a path of 1 to %zu bytes",
			       sizeof(address->local.sun_path) - 1);
	address->local.sun_family = AF_UNIX;
	memcpy(address->local.sun_path, path, length + 1);
	address->size = sizeof(address->local);
	return 0;
}

/* Of a name's addresses IPv4 comes first, as every client tries it for localhost. */
static int resolve(struct rt_sockaddr *address, const char *host, const char *port)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *all, *best;
	int err = getaddrinfo(host, port, &hints, &all);

	if (err)
		return rt_fail(-ENOENT, "cannot listen on %s: %s", host, gai_strerror(err));
	for (best = all; best->ai_next && best->ai_family != AF_INET;)
		best = best->ai_next;
	memcpy(address, best->ai_addr, best->ai_addrlen);
	address->size = best->ai_addrlen;
	freeaddrinfo(all);
	return 0;
}

int rt_listener_parse(struct rt_listener *listener, const char *text)
{
	char *copy = strdupa(text), *colon = strrchr(copy, ':');
	const char *host = colon && colon != copy ? copy : LOOPBACK,
		   *port = colon ? colon + 1 : copy;

	*listener = (struct rt_listener){ .text = text, .fd = -1 };
	if (!strncasecmp(text, UNIX_PREFIX, strlen(UNIX_PREFIX)))
		return parse_path(&listener->address, text + strlen(UNIX_PREFIX));
	if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX ||
	    strchr(text, '/'))
		return rt_fail(-EINVAL,
			       "--listen takes HOST:PORT, as in " LOOPBACK
			       ":4780 or [::1]:4780, or unix:PATH; not '%s'",
			       text);
	if (colon)
		*colon = 0;
	if (*host == '[' && colon[-1] == ']') {
		colon[-1] = 0;
		host++;
	}
	return resolve(&listener->address, host, port);
}

/* A killed collector leaves its socket's file behind. */
static void delete_if_stale(const struct rt_sockaddr *address)
{
	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct stat file;

	if (probe < 0)
		return;
	if (!lstat(address->local.sun_path, &file) && S_ISSOCK(file.st_mode) &&
	    connect(probe, &address->any, address->size) && errno == ECONNREFUSED)
		unlink(address->local.sun_path);
	close(probe);
}

int rt_listener_open(struct rt_listener *listener)
{
	struct rt_sockaddr *address = &listener->address;
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), err;

	if (address->any.sa_family == AF_UNIX)
		delete_if_stale(address);
	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
	    !bind(fd, &address->any, address->size) && !listen(fd, SOMAXCONN) &&
	    !getsockname(fd, &address->any, &address->size)) {
		listener->fd = fd;
		return 0;
	}
	err = -errno;
	close(fd);
	return rt_fail(err, "cannot listen on %s: %s", listener->text, rt_strerror(err));
}

void rt_listener_announce(const struct rt_listener *listener, bool tls)
{
	const struct rt_sockaddr *address = &listener->address;
	bool ipv6 = address->any.sa_family == AF_INET6;
	char host[NI_MAXHOST];

	if (address->any.sa_family == AF_UNIX)
		rt_log(RINGTRACE_INFO, "listening on " UNIX_PREFIX "%s", address->local.sun_path);
	else
		rt_log(RINGTRACE_INFO, "listening on http%s://%s%s%s:%u", tls ? "s" : "",
		       ipv6 ? "[" : "", rt_sockaddr_host(address, host), ipv6 ? "]" : "",
		       ntohs(ipv6 ? address->ipv6.sin6_port : address->ipv4.sin_port));
}

void rt_listener_close(struct rt_listener *listener)
{
	if (listener->fd < 0)
		return;
	if (listener->address.any.sa_family == AF_UNIX)
		unlink(listener->address.local.sun_path);
	close(listener->fd);
	listener->fd = -1;
}

bool rt_sockaddr_is_local(const struct rt_sockaddr *address)
{
	if (address->any.sa_family == AF_INET)
		return ntohl(address->ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return address->any.sa_family == AF_UNIX || IN6_IS_ADDR_LOOPBACK(&address->ipv6.sin6_addr);
}

const char *rt_sockaddr_host(const struct rt_sockaddr *address, char host[NI_MAXHOST])
{
	if (address->any.sa_family == AF_UNIX ||
	    getnameinfo(&address->any, address->size, host, NI_MAXHOST, NULL, 0, NI_NUMERICHOST))
		return "localhost";
	return host;
}
