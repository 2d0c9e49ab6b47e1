/* SPDX-License-Identifier: MIT */
/* Where a live stream goes: unix:PATH or tcp://HOST:PORT. */
#pragma once

#include <netdb.h>
#include <stdbool.h>

#define RT_MAX_ADDRESSES 8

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
/* There must be room. */
void rt_remote_add(struct rt_remote *remote, const void *address, socklen_t size);

/* An output's or a folder's @name as it holds in any working folder; to be freed, or NULL. */
char *rt_absolute(const char *name);
