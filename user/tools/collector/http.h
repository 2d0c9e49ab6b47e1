/* SPDX-License-Identifier: MIT */
/* The HTTP side: its server, and what its routes share. */
#pragma once

#include <microhttpd.h>
#include <stdio.h>

#include "user/tools/collector/state.h"

#define RT_TEXT "text/plain; charset=utf-8"
#define RT_HTML "text/html; charset=utf-8"

struct rt_request {
	struct rt_collector *collector;
	struct MHD_Connection *connection;
	const char *url; /* still percent-encoded, as are the query's values */
};

/* http.c */

/* A server that listens to nothing itself. Logs a failure. */
int rt_http_start(struct rt_collector *collector);
/* Of all kinds. */
uint64_t rt_connections(const struct rt_collector *collector);

/* reply.c */

const char *rt_request_header(const struct rt_request *request, const char *name);
enum MHD_Result rt_reply_line(const struct rt_request *request, unsigned status, const char *line);
/* @fd stays the caller's. */
enum MHD_Result rt_reply_file(const struct rt_request *request, const char *type, int fd);
/* Answers with what @print prints. */
enum MHD_Result rt_reply_printed(const struct rt_request *request, const char *type,
				 void (*print)(FILE *out, struct rt_collector *collector));

/* access.c */

/* RT_SOUND if the request may be served. */
int rt_access(const struct rt_request *request);

/* peer.c */

/* After that: RT_SOUND if it may also see what the store holds. */
int rt_peer_access(const struct rt_request *request);

/* intake.c: an upload. The body comes in pieces, and then an empty one. */

struct rt_intake;

enum MHD_Result rt_intake_begin(const struct rt_request *request, struct rt_intake **intake);
enum MHD_Result rt_intake_take(const struct rt_request *request, struct rt_intake *intake,
			       const char *data, size_t size);
void rt_intake_free(struct rt_store *store, struct rt_intake *intake);

/* The other routes, each in the file of its name. */

void rt_print_metrics(FILE *out, struct rt_collector *collector);
void rt_print_index(FILE *out, struct rt_collector *collector);
enum MHD_Result rt_reply_view(const struct rt_request *request);
