// SPDX-License-Identifier: MIT
#include "user/tools/collector/http.h"

#include <errno.h>
#include <string.h>

#include "user/base/log.h"
#include "user/tools/collector/ingest_result.h"

#define CONNECTION_MEMORY (64 << 10) /* for a request's headers, and then for reading its body */
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

static char headers_seen; /* its address is the state of a request that is no upload */

static enum MHD_Result route(const struct rt_request *request)
{
	const struct rt_http_reply *refusal;
	int outcome;

	if (!strcmp(request->url, "/healthz"))
		return rt_reply_line(request, MHD_HTTP_OK, "ok");
	outcome = rt_access(request);
	if (!outcome && strcmp(request->url, "/metrics") != 0)
		outcome = rt_peer_access(request);
	if (outcome) {
		/* A browser asks without the token first, which is nobody's mistake. */
		refusal = outcome == RT_NO_TOKEN ? &rt_http_replies[outcome]
						 : rt_ingest_note(outcome, "a request");
		return rt_reply_line(request, refusal->status, refusal->text);
	}
	if (!strcmp(request->url, "/"))
		return rt_reply_printed(request, RT_HTML, rt_print_index);
	if (!strcmp(request->url, "/view"))
		return rt_reply_view(request);
	if (!strcmp(request->url, "/metrics"))
		return rt_reply_printed(request, "text/plain; version=0.0.4; charset=utf-8",
					rt_print_metrics);
	return rt_reply_line(request, MHD_HTTP_NOT_FOUND,
			     "there is no such page; there are /, /view, /metrics and /healthz");
}

static enum MHD_Result handle(void *collector, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version __attribute__((unused)),
			      const char *data, size_t *size, void **state)
{
	struct rt_request request = { collector, connection, url };
	size_t given = *size;

	*size = 0;
	if (!strcmp(method, "PUT"))
		return *state ? rt_intake_take(&request, *state, data, given)
			      : rt_intake_begin(&request, (struct rt_intake **)state);
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return rt_reply_line(&request, MHD_HTTP_METHOD_NOT_ALLOWED,
				     "segments are uploaded with PUT, and pages read with GET");
	if (*state)
		return given ? MHD_NO : route(&request);
	*state = &headers_seen; /* an answer now would close the connection */
	return MHD_YES;
}

static void end_request(void *store, struct MHD_Connection *connection __attribute__((unused)),
			void **state, enum MHD_RequestTerminationCode code __attribute__((unused)))
{
	if (*state != &headers_seen)
		rt_intake_free(store, *state);
	*state = NULL;
}

/* A name may hold %2F, so a path is split before it is decoded. */
static size_t leave_escaped(void *context __attribute__((unused)),
			    struct MHD_Connection *connection __attribute__((unused)), char *text)
{
	return strlen(text);
}

int rt_http_start(struct rt_collector *collector)
{
	const struct rt_collector_options *options = &collector->options;
	struct MHD_OptionItem settings[] = {
		/* Ours is the limit that holds; this one must only never come first. */
		{ MHD_OPTION_CONNECTION_LIMIT, options->max_connections + SOMAXCONN, NULL },
		{ MHD_OPTION_CONNECTION_TIMEOUT, options->idle_seconds, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL },
		{ MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)end_request, &collector->store },
		{ MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)leave_escaped, NULL },
		{ options->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0,
		  (void *)options->key },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options->certificate },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES },
		{ MHD_OPTION_END, 0, NULL },
	};
	unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
			 MHD_USE_ITC | MHD_USE_NO_LISTEN_SOCKET | (options->key ? MHD_USE_TLS : 0);

	collector->http = MHD_start_daemon(flags, 0, NULL, NULL, handle, collector,
					   MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
	if (collector->http)
		return 0;
	return rt_fail(
		-EIO, "cannot start the HTTP server%s",
		options->key
			? "; --tls-cert and --tls-key must be PEM files that belong together, and the key must have no password"
			: "");
}

uint64_t rt_connections(const struct rt_collector *collector)
{
	return collector->own_connections +
	       MHD_get_daemon_info(collector->http, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)
		       ->num_connections;
}
