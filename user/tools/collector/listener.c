// SPDX-License-Identifier: MIT
#include "user/tools/collector/listener.h"

#include <errno.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/base/unix_socket.h"

/* Of a name's addresses IPv4 comes first, as every client tries it for localhost. */
int rt_listener_parse(struct rt_listener *listener, const char *text)
{
	struct rt_remote place;
	const char *wanted = rt_remote_parse_local(&place, text);
	int err = !wanted && *place.host ? rt_remote_resolve(&place) : 0;
	size_t best = 0;

	*listener = (struct rt_listener){ .text = text, .fd = -1 };
	if (wanted)
		return rt_fail(-EINVAL, "--listen takes %s; not '%s'", wanted, text);
	if (err)
		return rt_fail(-ENOENT, "cannot listen on %s: %s", place.host, gai_strerror(err));
	while (best + 1 < place.count && place.endpoints[best].any.sa_family != AF_INET)
		best++;
	listener->address = place.endpoints[best];
	return 0;
}

int rt_listener_open(struct rt_listener *listener)
{
	struct rt_sockaddr *address = &listener->address;
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), err;

	/* A killed collector leaves its socket's file behind. */
	if (address->any.sa_family == AF_UNIX)
		rt_unix_remove_stale(&address->local, RT_ANY_USER, 0);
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
		rt_log(RINGTRACE_INFO, "listening on %s", listener->text);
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
