/* SPDX-License-Identifier: MIT */
/*
 * The collector stores the segments that senders upload or stream, and serves pages of them. It has
 * a thread for each connection and one for retention. An upload is answered only once it is synced.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RT_MAX_LISTENERS 8

struct rt_collector_options {
	const char *listen[RT_MAX_LISTENERS];
	size_t listen_count;
	const char *dir;
	const char *token;	       /* or NULL */
	const char *certificate, *key; /* PEM text, or NULL */
	bool no_token;		       /* serve anyone, under any name */
	bool local_streams;	       /* take them on loopback and Unix sockets */
	bool remote_streams;	       /* and on other addresses */
	uint64_t keep_seconds;	       /* 0 for no limit */
	uint64_t keep_bytes;	       /* likewise */
	uint64_t max_upload;
	uint64_t max_unpacked;
	uint64_t max_connections;
	uint64_t idle_seconds;
	uint64_t page_memory;
};

/* Serves until SIGTERM or SIGINT. Logs a failure to start; -EINVAL is the options' fault. */
int rt_collect(const struct rt_collector_options *options);
