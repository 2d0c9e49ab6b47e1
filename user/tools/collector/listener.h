/* SPDX-License-Identifier: MIT */
/* A listening socket, as the user typed it: HOST:PORT, [IPV6]:PORT, PORT, unix:PATH, unix:@NAME. */
#pragma once

#include <netdb.h>

#include "user/base/address.h"

struct rt_listener {
	const char *text;
	struct rt_sockaddr address;
	int fd;
};

/* These log a failure. -EINVAL is the text's fault. */
int rt_listener_parse(struct rt_listener *listener, const char *text);
int rt_listener_open(struct rt_listener *listener);

void rt_listener_announce(const struct rt_listener *listener, bool tls);
void rt_listener_close(struct rt_listener *listener);

/* Whether only this machine reaches it. */
bool rt_sockaddr_is_local(const struct rt_sockaddr *address);
/* In numbers; "localhost" for a Unix socket. */
const char *rt_sockaddr_host(const struct rt_sockaddr *address, char host[NI_MAXHOST]);
