/* SPDX-License-Identifier: MIT */
/*
 * An output that is a server. The session writes its segments into the spool as ordinary files,
 * and a thread sends each once it is finished, oldest first. Errors are logged.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct rt_upload;

/* They must outlast the upload. Texts may be NULL. */
struct rt_upload_options {
	const char *spool_dir;
	uint64_t spool_max;
	const char *ca_file;
	const char *token, *token_source;
};

struct rt_upload_status {
	const char *spool;
	const char *takes;			  /* what the @empty segments held none of */
	uint64_t sent, empty, set_aside, waiting; /* segments */
	uint64_t refused;			  /* events */
	uint64_t dropped;			  /* events, of any output that shares the spool */
	bool failed;				  /* it makes the exit status 1 */
};

/* For a @url that rt_is_upload() takes. Sends nothing yet. The session must write to @path. */
int rt_upload_open(struct rt_upload **upload, const char *url,
		   const struct rt_upload_options *options, char path[PATH_MAX]);
bool rt_upload_same(const struct rt_upload *one, const struct rt_upload *other);
int rt_upload_start(struct rt_upload *upload);
/* Once the last segment is written: goes on until all is sent, or for @ms at most. */
void rt_upload_drain(struct rt_upload *upload, uint64_t ms);
/* NULL until that is over. The status holds until the upload is closed. */
const struct rt_upload_status *rt_upload_drained(struct rt_upload *upload);
void rt_upload_close(struct rt_upload *upload);
