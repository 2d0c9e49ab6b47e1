// SPDX-License-Identifier: MIT
/* Pushes a segment's profiles to Pyroscope's /ingest, as pprof, within its default limits. */
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/param.h>

#include "user/base/system.h"
#include "user/base/vector.h"
#include "user/tools/upload/protocol.h"
#include "user/tools/upload/url.h"
#include "user/trace/export/export.h"
#include "user/trace/model/spans.h"

/* The live profile gets no weight here: one segment cannot tell what the whole heap holds. */
#define KINDS (RT_PROFILE_EXCEPTIONS + 1)
#define MAX_ROWS 16000
/* A profile may have 4 MiB, but one over the rate limiter's burst of 2 MB is never let in. */
#define MAX_BYTES (1 << 20)
/* Of a profile's date, at its segment's end. One that is an hour old is refused. */
#define MAX_AGE (600 * (int64_t)RT_SECOND)

/*
 * The server makes the five parts of a profile type's id from these, and its first from the name.
 * It takes "delay" for a mutex's, unless a form says otherwise.
 */
static const struct type {
	struct rt_pprof_types pprof;
	const char *config;
} types[KINDS] = {
	[RT_PROFILE_CPU] = { { "samples", "count", "cpu", "nanoseconds" }, NULL },
	[RT_PROFILE_OFF_CPU] = { { "delay", "nanoseconds", "contentions", "count" },
				 "{\"delay\":{\"display-name\":\"block_duration\"}}" },
	[RT_PROFILE_ALLOC] = { { "alloc_space", "bytes", "space", "bytes" }, NULL },
	[RT_PROFILE_EXCEPTIONS] = { { "exception", "count", "cpu", "nanoseconds" }, NULL },
};

struct sums {
	struct rt_profile profile;
	struct rt_dict index; /* of the rows, by stack and span */
	rt_vector(struct rt_pprof_row) rows;
};

static int open_pyroscope(struct rt_destination *to)
{
	const char *user = rt_variable("PYROSCOPE_BASIC_AUTH_USER");

	to->http.type = "application/octet-stream";
	if (user) {
		curl_easy_setopt(to->http.curl, CURLOPT_USERNAME, user);
		curl_easy_setopt(to->http.curl, CURLOPT_PASSWORD,
				 rt_variable("PYROSCOPE_BASIC_AUTH_PASSWORD"));
	}
	return rt_url_check(to->base, "the output after pyroscope+")
		       ?: rt_http_header(&to->http,
					 "X-Scope-OrgID: ", rt_variable("PYROSCOPE_TENANT_ID"));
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

/* Grafana finds a span's profiles by its service's name, so OTLP's applies here too. */
static char *ingest_url(const struct rt_destination *to, const struct rt_spooled *segment,
			const char *format)
{
	const char *service = rt_trimmed(rt_recording_variable(to->recording, "PYROSCOPE_APPLICATION_NAME")) ?: rt_trimmed(rt_recording_variable(to->recording, "OTEL_SERVICE_NAME")) ?: segment->program;
	struct timespec start = segment->trace.inputs[0]->header.start_utc;
	long long from = (start.tv_nsec + segment->trace.filter.from) / RT_SECOND;
	long long until = (start.tv_nsec + segment->trace.end) / RT_SECOND + 1;
	bool has_route = !fnmatch("*://*/ingest", to->base, 0);
	char name[NAME_MAX], host[NAME_MAX], *url;

	return asprintf(&url,
			"%s%s?name=%s%%7Bhost%%3D%s%%7D&from=%lld&until=%lld%s&spyName=ringtrace",
			to->base, has_route ? "" : "/ingest", plain_name(name, service),
			plain_name(host, segment->host), start.tv_sec + from, start.tv_sec + until,
			format) < 0
		       ? NULL
		       : url;
}

/* Profiles of one series and millisecond are taken for replicas, and only one of them is kept. */
static int64_t delay_of(const struct rt_spooled *segment, uint32_t number)
{
	int64_t length = segment->trace.end - segment->trace.filter.from;

	return MAX(length - MAX_AGE, 0) + number * (int64_t)RT_MS;
}

static bool add_file(curl_mime *form, const char *name, const char *data, size_t size)
{
	curl_mimepart *part = curl_mime_addpart(form);

	return part && !curl_mime_name(part, name) && !curl_mime_filename(part, name) &&
	       !curl_mime_data(part, data, size);
}

static bool post(struct rt_destination *to, const struct rt_spooled *segment,
		 const struct type *type, const char *body, size_t size)
{
	curl_mime *form;

	if (!type->config)
		return rt_http_send(&to->http, "POST", ingest_url(to, segment, "&format=pprof"),
				    body, size);
	form = curl_mime_init(to->http.curl);
	if (add_file(form, "profile", body, size) &&
	    add_file(form, "sample_type_config", type->config, strlen(type->config)))
		return rt_http_send_form(&to->http, ingest_url(to, segment, ""), form);
	curl_mime_free(form);
	rt_http_fail(&to->http, "cannot make a request", -ENOMEM);
	return false;
}

/*
 * Moves @next past the rows that fit. @number counts the segment's requests, as the progress does,
 * and those that an earlier try got through are left out.
 */
static bool push_part(struct rt_destination *to, const struct rt_spooled *segment,
		      const struct sums *sums, size_t *next, uint32_t number)
{
	const struct rt_pprof_row *all = sums->rows.items;
	const struct type *type = &types[sums->profile.kind];
	struct rt_pprof_rows rows = { all + *next, all + MIN(sums->index.count, *next + MAX_ROWS),
				      MAX_BYTES, delay_of(segment, number), type->pprof };
	uint64_t *done = to->recording->progress.done;
	char *body = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&body, &size);
	int err = out ? rt_pprof_write_rows(out, &sums->profile, &segment->trace, &rows) : -ENOMEM;

	*next = rows.next - all;
	if (out && fclose(out))
		err = -ENOMEM;
	if (err) {
		rt_http_fail(&to->http, "cannot make a profile", err);
	} else if (number == *done && post(to, segment, type, body, size)) {
		++*done;
		rt_recording_save(to->recording);
	}
	free(body);
	return !err && number < *done;
}

/* /ingest says 422 also when the servers behind it are down. Only its message tells that apart. */
static enum rt_send_result outcome_of(const struct rt_http *http)
{
	bool outage = http->status == 422 && rt_http_says(http, "pushing IngestInput") &&
		      !rt_http_says(http, "invalid_argument:");

	return outage ? RT_RETRY : rt_send_result_of(http);
}

/* A sample goes under its outermost span in the process, so that this has all of a request's. */
static void take(struct sums *sums, struct rt_trace *trace, const struct nt_read_event *event)
{
	struct rt_profile_sample sample;
	struct rt_pprof_row *row;
	uint64_t key[2];
	int index;

	if (!rt_profile_take(&sums->profile, trace, event, &sample))
		return;
	key[0] = rt_activity_of(event->labels->activity).root;
	key[1] = sample.stack;
	index = rt_trace_intern(&sums->index, key, sizeof(key));
	row = index < 0 ? NULL : rt_grow_to(&sums->rows, index);
	if (row)
		*row = (struct rt_pprof_row){ key[0], row->weight + sample.weight, row->samples + 1,
					      .stack = sample.stack };
	else
		trace->error = index < 0 ? index : -ENOMEM;
}

static enum rt_send_result push(struct rt_destination *to, struct rt_spooled *segment)
{
	struct sums sums[KINDS] = { 0 };
	const struct nt_read_event *event;
	uint32_t part = 0;
	bool sent;

	for (int kind = 0; kind < KINDS; kind++)
		sums[kind].profile.kind = kind;
	while ((event = rt_trace_next(&segment->trace)))
		for (int kind = 0; kind < KINDS; kind++)
			take(&sums[kind], &segment->trace, event);
	sent = !segment->trace.error;
	if (!sent)
		rt_http_fail(&to->http, "cannot make a profile", segment->trace.error);
	for (int kind = 0; kind < KINDS; kind++) {
		for (size_t next = 0; sent && next < sums[kind].index.count;)
			sent = push_part(to, segment, &sums[kind], &next, part++);
		rt_profile_free(&sums[kind].profile);
		rt_dict_free(&sums[kind].index);
		rt_vector_free(&sums[kind].rows);
	}
	return sent ? rt_send_result_of_parts(to, segment) : outcome_of(&to->http);
}

const struct rt_protocol rt_pyroscope_protocol = {
	.open = open_pyroscope,
	.send = push,
	.takes = "profiles",
	.remedy = "check the address and the PYROSCOPE_* variables",
};
