// SPDX-License-Identifier: MIT
/* Sends a segment's spans as OTLP traces and its events as logs, over HTTP. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "user/base/log.h"
#include "user/upload/otlp_batch.h"
#include "user/upload/otlp_values.h"
#include "user/upload/protocol.h"
#include "user/upload/spool.h"
#include "user/upload/url.h"

/* A request ends with the record that passes this. By default, nginx refuses one over 1 MiB. */
#define BATCH_BYTES (512 << 10)

static const struct signal {
	const char *path, *records, *exporter;
} signals[] = {
	[RT_OTLP_TRACES] = { "traces", "spans", "OTEL_TRACES_EXPORTER" },
	[RT_OTLP_LOGS] = { "logs", "log records", "OTEL_LOGS_EXPORTER" },
};

struct sender {
	struct rt_otlp otlp;
	bool refused; /* a part of this segment */
	bool warned;
};

static int add_header(struct rt_destination *to, const char *key, const char *value)
{
	char start[256];

	if (key[strcspn(key, ": \t\r\n")] ||
	    snprintf(start, sizeof(start), "%s: ", key) >= (int)sizeof(start))
		return rt_fail(-EINVAL,
			       "OTEL_EXPORTER_OTLP_HEADERS has a key that is no header's name");
	return rt_http_header(&to->http, start, value);
}

static int add_attribute(struct rt_destination *to, const char *key, const char *value)
{
	struct sender *sender = to->state;

	return rt_otlp_describe(&sender->otlp, key, value) ? rt_fail(-ENOMEM, "out of memory") : 0;
}

/* "key=value,key=value", percent-encoded. No message shows any of it, as it may be a secret. */
static int read_pairs(struct rt_destination *to, const char *variable,
		      int (*add)(struct rt_destination *, const char *key, const char *value))
{
	int err = 0;

	for (struct rt_word rest = rt_word(getenv(variable) ?: ""); rest.length && !err;) {
		struct rt_word pair = rt_word_split(&rest, ","), value = pair;
		struct rt_word key = rt_word_split(&value, "=");
		char *texts[2];

		if (!pair.length)
			continue;
		if (!key.length || key.length == pair.length)
			return rt_fail(-EINVAL, "%s must look like key=value,key=value", variable);
		texts[0] = curl_easy_unescape(NULL, key.text, (int)key.length, NULL);
		texts[1] = curl_easy_unescape(NULL, value.length ? value.text : "",
					      (int)value.length, NULL);
		err = texts[0] && texts[1] ? add(to, texts[0], texts[1])
					   : rt_fail(-ENOMEM, "out of memory");
		curl_free(texts[0]);
		curl_free(texts[1]);
	}
	return err;
}

/* People paste the URL of one signal. */
static void cut_signal(char *url, const char *path)
{
	char *version = strstr(url, "/v1/");

	for (; version; version = strstr(version + 1, "/v1/"))
		if (!strcmp(version + strlen("/v1/"), path))
			*version = '\0';
}

static int open_otlp(struct rt_destination *to)
{
	const char *service = rt_variable("OTEL_SERVICE_NAME");
	struct sender *sender = to->state = calloc(1, sizeof(*sender));

	if (!sender)
		return rt_fail(-ENOMEM, "out of memory");
	for (int signal = 0; signal < RT_OTLP_SIGNALS; signal++) {
		cut_signal(to->base, signals[signal].path);
		sender->otlp.batches[signal].unwanted =
			rt_word_in(rt_word(getenv(signals[signal].exporter) ?: ""), "none");
	}
	return rt_url_check(to->base, "the output after otlp+") ?:
		       rt_http_header(&to->http, "Content-Type: ", "application/x-protobuf") ?:
	       read_pairs(to, "OTEL_EXPORTER_OTLP_HEADERS", add_header) ?:
	       (service ? add_attribute(to, "service.name", service) : 0) ?:
	       read_pairs(to, "OTEL_RESOURCE_ATTRIBUTES", add_attribute);
}

static void close_otlp(struct rt_destination *to)
{
	struct sender *sender = to->state;

	if (!sender)
		return;
	if (sender->otlp.spans.running)
		rt_log(RINGTRACE_WARNING,
		       "%" PRIu64 " span%s had no stop, and OTLP takes only whole ones",
		       sender->otlp.spans.running, sender->otlp.spans.running == 1 ? "" : "s");
	rt_otlp_free(&sender->otlp);
	free(sender);
}

static void lose(struct rt_destination *to, int signal, uint64_t count, const char *why)
{
	struct sender *sender = to->state;

	to->lost += count;
	sender->refused = true;
	rt_log(RINGTRACE_ERROR, "%s refused %" PRIu64 " %s: %.500s", to->base, count,
	       signals[signal].records, *why ? why : "it gave no reason");
}

/* A success may be partial, and is not tried again. With nothing rejected, it is a warning. */
static void read_reply(struct rt_destination *to, int signal, uint64_t sent)
{
	Otlp__Reply *reply = otlp__reply__unpack(NULL, to->http.reply.size, to->http.reply.data);
	const Otlp__Shortfall *shortfall = reply ? reply->shortfall : NULL;
	struct sender *sender = to->state;

	if (shortfall && shortfall->rejected > 0) {
		lose(to, signal, MIN((uint64_t)shortfall->rejected, sent), shortfall->why);
	} else if (shortfall && *shortfall->why && !sender->warned) {
		rt_log(RINGTRACE_WARNING, "%s says: %.500s", to->base, shortfall->why);
		sender->warned = true;
	}
	otlp__reply__free_unpacked(reply, NULL);
}

static void explain_failure(struct rt_http *http, int signal)
{
	Otlp__Failure *failure = otlp__failure__unpack(NULL, http->reply.size, http->reply.data);

	if (failure && *failure->why)
		snprintf(http->why, sizeof(http->why), "HTTP %ld, %.300s", http->status,
			 failure->why);
	otlp__failure__free_unpacked(failure, NULL);
	if (http->status == 401 || http->status == 403)
		rt_http_advise(http, "; check OTEL_EXPORTER_OTLP_HEADERS");
	else if (http->status == 404)
		rt_http_advise(http, "; check the address, or set %s=none",
			       signals[signal].exporter);
	else if (http->status == 200)
		rt_http_advise(http, "; check the address: OTLP over HTTP is usually on port 4318");
}

static bool may_retry(long status)
{
	return !status || status == 429 || status == 502 || status == 503 || status == 504;
}

/* False if it must be tried again. */
static bool send_batch(struct rt_destination *to, int signal)
{
	struct sender *sender = to->state;
	struct rt_otlp_batch *batch = &sender->otlp.batches[signal];
	const char *path[] = { "v1", signals[signal].path, NULL };
	struct nt_buffer body = { 0 };
	bool taken = false;

	rt_otlp_pack(batch, &body);
	if (body.failed)
		rt_http_fail(&to->http, "cannot make a request", -ENOMEM);
	else
		taken = rt_http_send(&to->http, "POST", rt_url_join(to->base, path), body.data,
				     body.size);
	nt_buffer_free(&body);
	if (!taken && to->http.status)
		explain_failure(&to->http, signal);
	if (may_retry(to->http.status))
		return false;
	if (taken)
		read_reply(to, signal, batch->count);
	else
		lose(to, signal, batch->count, to->http.why);
	rt_otlp_clear(batch);
	return true;
}

static bool send_batches(struct rt_destination *to, size_t least_bytes)
{
	struct sender *sender = to->state;

	for (int signal = 0; signal < RT_OTLP_SIGNALS; signal++)
		if (sender->otlp.batches[signal].size >= least_bytes && !send_batch(to, signal))
			return false;
	return true;
}

/* @to->parts_sent counts the events that earlier tries put in batches, so none goes twice. */
static enum rt_fate send_segment(struct rt_destination *to, struct rt_spooled *segment)
{
	struct rt_trace *trace = &segment->trace;
	struct sender *sender = to->state;
	const struct nt_read_event *event;
	bool sent = send_batches(to, BATCH_BYTES);

	while (sent && (event = rt_trace_next(trace))) {
		if (trace->events <= to->parts_sent)
			continue;
		to->parts_sent++;
		to->lost += !rt_otlp_take(&sender->otlp, trace, event);
		sent = send_batches(to, BATCH_BYTES);
	}
	if (trace->error)
		rt_http_fail(&to->http, "cannot read a segment", trace->error);
	if (!sent || trace->error || !send_batches(to, 1))
		return to->http.untrusted ? RT_DENIED : RT_RETRY;
	if (sender->refused) {
		rt_spool_set_aside(segment);
		rt_log(RINGTRACE_ERROR, "what was refused is kept in %s.refused", segment->path);
	}
	sender->refused = false;
	return RT_SENT;
}

const struct rt_protocol rt_otlp_protocol = {
	.open = open_otlp,
	.send = send_segment,
	.remedy = "check the address and the OTEL_* variables",
	.ca_variable = "OTEL_EXPORTER_OTLP_CERTIFICATE",
	.close = close_otlp,
};
