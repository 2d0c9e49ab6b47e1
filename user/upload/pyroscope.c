// SPDX-License-Identifier: MIT
/* Pushes a segment's profiles to Pyroscope's /ingest, as pprof, within its default limits. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "ring/system.h"
#include "user/base/log.h"
#include "user/export/export.h"
#include "user/upload/protocol.h"
#include "user/upload/url.h"

/* The live profile gets no weight here: one segment cannot tell what the whole heap holds. */
#define KINDS (RT_PROFILE_EXCEPTIONS + 1)
#define MAX_STACKS 16000
/* A profile may have 4 MiB, but one over the rate limiter's burst of 2 MB is never let in. */
#define MAX_BYTES (1 << 20)
/* Of a profile's date, at its segment's end. One that is an hour old is refused. */
#define MAX_AGE (600 * (int64_t)RING_SECOND)

static int open_pyroscope(struct rt_destination *to)
{
	const char *user = rt_variable("PYROSCOPE_BASIC_AUTH_USER");

	if (user) {
		curl_easy_setopt(to->http.curl, CURLOPT_USERNAME, user);
		curl_easy_setopt(to->http.curl, CURLOPT_PASSWORD,
				 rt_variable("PYROSCOPE_BASIC_AUTH_PASSWORD"));
	}
	return rt_url_check(to->base, "the output after pyroscope+") ?:
	       rt_http_header(&to->http, "Content-Type: ", "application/octet-stream") ?:
	       rt_http_header(&to->http, "X-Scope-OrgID: ", rt_variable("PYROSCOPE_TENANT_ID"));
}

/* To the characters that the server takes in a name, none of which a query must encode. */
static const char *plain_name(char plain[NAME_MAX], const char *name)
{
	snprintf(plain, NAME_MAX, "%s", *name ? name : "unknown");
	for (char *at = plain; *at; at++)
		if (!isascii(*at) || (!isalnum(*at) && !strchr("-./", *at)))
			*at = '_';
	return plain;
}

static char *ingest_url(const struct rt_destination *to, const struct rt_spooled *segment)
{
	const char *service = rt_variable("PYROSCOPE_APPLICATION_NAME") ?: segment->program;
	struct timespec start = segment->trace.inputs[0]->header.start_utc;
	long long seconds = (start.tv_nsec + segment->trace.end) / RING_SECOND + 1;
	const char *last = strrchr(to->base, '/');
	char name[NAME_MAX], host[NAME_MAX], *url;

	return asprintf(
		       &url,
		       "%s%s?name=%s%%7Bhost%%3D%s%%7D&from=%lld&until=%lld&format=pprof&spyName=ringtrace",
		       to->base, strcmp(last, "/ingest") != 0 ? "/ingest" : "",
		       plain_name(name, service), plain_name(host, segment->host),
		       (long long)start.tv_sec, start.tv_sec + seconds) < 0
		       ? NULL
		       : url;
}

/* Profiles of one series and millisecond are taken for replicas, and only one of them is kept. */
static int64_t delay_of(const struct rt_spooled *segment, uint32_t number)
{
	return MAX(segment->trace.end - MAX_AGE, 0) + number * (int64_t)RING_MS;
}

/* @number counts the segment's requests. Those that an earlier try got through are left out. */
static bool push_part(struct rt_destination *to, const struct rt_spooled *segment,
		      const struct rt_profile *profile, uint32_t *next_stack, uint32_t number)
{
	struct rt_pprof_part part = { *next_stack, MAX_STACKS, MAX_BYTES,
				      delay_of(segment, number) };
	char *body = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&body, &size);
	int err = out ? rt_pprof_write_part(out, profile, &segment->trace, &part) : -ENOMEM;

	*next_stack = part.next_stack;
	if (out && fclose(out))
		err = -ENOMEM;
	if (err)
		rt_http_fail(&to->http, "cannot make a profile", err);
	else if (number == to->parts_sent)
		to->parts_sent +=
			rt_http_send(&to->http, "POST", ingest_url(to, segment), body, size);
	free(body);
	return !err && number < to->parts_sent;
}

/* /ingest says 422 also when the servers behind it are down. Only its message tells that apart. */
static enum rt_fate fate_of(const struct rt_http *http)
{
	bool outage = http->status == 422 && rt_http_says(http, "pushing IngestInput") &&
		      !rt_http_says(http, "invalid_argument:");

	return outage ? RT_RETRY : rt_fate_of(http);
}

static enum rt_fate push(struct rt_destination *to, struct rt_spooled *segment)
{
	struct rt_profile profiles[KINDS];
	const struct nt_read_event *event;
	struct rt_sample sample;
	uint32_t part = 0;
	bool sent;

	for (int kind = 0; kind < KINDS; kind++)
		rt_profile_init(&profiles[kind], kind);
	while ((event = rt_trace_next(&segment->trace)))
		for (int kind = 0; kind < KINDS; kind++)
			rt_profile_take(&profiles[kind], &segment->trace, event, &sample);
	sent = !segment->trace.error;
	if (!sent)
		rt_http_fail(&to->http, "cannot make a profile", segment->trace.error);
	for (int kind = 0; kind < KINDS; kind++) {
		for (uint32_t next = 0;
		     sent && profiles[kind].weight && next < profiles[kind].stacks.count;)
			sent = push_part(to, segment, &profiles[kind], &next, part++);
		rt_profile_free(&profiles[kind]);
	}
	return sent ? RT_SENT : fate_of(&to->http);
}

const struct rt_protocol rt_pyroscope_protocol = {
	.open = open_pyroscope,
	.send = push,
	.remedy = "check the address and the PYROSCOPE_* variables",
};
