/* SPDX-License-Identifier: MIT */
/* Where a live stream goes: unix:PATH or tcp://HOST:PORT. */
#pragma once

#include <netdb.h>
#include <stdbool.h>

#define RT_MAX_ADDRESSES 8
#define RT_MAX_SOCKET_PATH 107

struct rt_endpoint {
	socklen_t size;
	struct sockaddr_storage address;
};

struct rt_remote {
	char host[256]; /* empty unless it must be looked up */
	char port[6];
	size_t count;
	struct rt_endpoint endpoints[RT_MAX_ADDRESSES];
};

bool rt_is_stream(const char *name);
/* A URL that only the command line can send to. */
bool rt_is_upload(const char *name);
/* Returns NULL, or what @name must look like. */
const char *rt_remote_parse(struct rt_remote *remote, const char *name);

/* A name server may take long, so a thread of its own asks. */
struct rt_lookup;

/* NULL if it cannot be started. */
struct rt_lookup *rt_lookup_start(const struct rt_remote *remote);
/* Once it is done, updates @remote, which keeps its addresses if none was found. */
bool rt_lookup_done(const struct rt_lookup *lookup, struct rt_remote *remote);
/* Never waits. */
void rt_lookup_release(struct rt_lookup *lookup);
