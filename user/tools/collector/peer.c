// SPDX-License-Identifier: MIT
/* Without a token, the user at the other end of a local connection decides who sees traces. */
#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <unistd.h>

#include "user/base/address.h"
#include "user/base/unix_socket.h"
#include "user/tools/collector/http.h"
#include "user/tools/collector/ingest_result.h"

static void put_end(const struct rt_sockaddr *end, __be32 address[4], __be16 *port)
{
	if (end->any.sa_family == AF_INET) {
		*address = end->ipv4.sin_addr.s_addr;
		*port = end->ipv4.sin_port;
	} else {
		memcpy(address, &end->ipv6.sin6_addr, sizeof(end->ipv6.sin6_addr));
		*port = end->ipv6.sin6_port;
	}
}

/* TCP has no SO_PEERCRED. But the peer's socket is in this kernel, so we ask as ss(8) does. */
static int find_owner(const struct rt_sockaddr *near, const struct rt_sockaddr *far, uid_t *user)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} query = { { sizeof(query), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0 },
		    { .sdiag_family = near->any.sa_family,
		      .sdiag_protocol = IPPROTO_TCP,
		      .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } };
	struct {
		struct nlmsghdr header;
		union {
			struct inet_diag_msg found;
			struct nlmsgerr failure;
		};
	} answer = { 0 };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG), err = 0;

	if (fd < 0)
		return -errno;
	put_end(far, query.body.id.idiag_src, &query.body.id.idiag_sport);
	put_end(near, query.body.id.idiag_dst, &query.body.id.idiag_dport);
	if (send(fd, &query, sizeof(query), 0) < 0 || recv(fd, &answer, sizeof(answer), 0) < 0)
		err = -errno;
	close(fd);
	if (err || answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return err ?: answer.failure.error ?: -EPROTO;
	*user = answer.found.idiag_uid;
	/* A closed socket reads as root's, and for one that is gone a listener is returned. */
	return answer.found.idiag_inode && answer.found.id.idiag_dport ? 0 : -ENOTCONN;
}

static int find_user(int connection, uid_t *user)
{
	struct rt_sockaddr near = { .size = sizeof(near.local) }, far = near;

	if (getsockname(connection, &near.any, &near.size) ||
	    getpeername(connection, &far.any, &far.size))
		return -errno;
	if (near.any.sa_family != AF_UNIX)
		return find_owner(&near, &far, user);
	*user = rt_unix_peer(connection).uid;
	return *user == (uid_t)-1 ? -ENOTCONN : 0;
}

int rt_peer_access(const struct rt_request *request)
{
	const struct rt_collector_options *options = &request->collector->options;
	uid_t user = (uid_t)-1;

	if (options->token || options->no_token)
		return RT_SOUND;
	if (find_user(
		    MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			    ->connect_fd,
		    &user))
		return RT_UNKNOWN_USER;
	return !user || user == geteuid() ? RT_SOUND : RT_OTHER_USER;
}
