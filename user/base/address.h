/* SPDX-License-Identifier: MIT */
/* Where a live stream goes: unix:PATH or tcp://HOST:PORT. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/un.h>

#include "user/base/strview.h"

#define RT_MAX_ADDRESSES 8

struct rt_sockaddr {
	union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		struct sockaddr_un local;
	};
	socklen_t size;
};

struct rt_remote {
	char host[256]; /* empty unless it must be looked up */
	char port[6];
	size_t count;
	struct rt_sockaddr endpoints[RT_MAX_ADDRESSES];
};

bool rt_is_stream(const char *name);
/* A URL that only the command line can send to. */
bool rt_is_upload(const char *name);
/* Returns NULL, or what @name must look like. */
const char *rt_remote_parse(struct rt_remote *remote, const char *name);
/* Likewise for where to listen: tcp:// and the host may be left out, and the port may be 0. */
const char *rt_remote_parse_local(struct rt_remote *remote, const char *name);
/* Looks its host up, and waits for that. Returns getaddrinfo()'s error, which changes nothing. */
int rt_remote_resolve(struct rt_remote *remote);

/* Spaces are part of a path; the CR of an environment file is not. */
struct rt_strview rt_without_line_end(const char *text);
/* An output's or a folder's @name as it holds in any working folder; to be freed, or NULL. */
char *rt_absolute(const char *name);
