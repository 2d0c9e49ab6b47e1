// SPDX-License-Identifier: MIT
/* Sends a segment's spans as OTLP traces and its events as logs, over HTTP. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <zlib.h>

#include "user/base/log.h"
#include "user/tools/upload/otlp_settings.h"
#include "user/tools/upload/otlp_values.h"
#include "user/tools/upload/url.h"

/* A request ends with the record that passes this. By default, nginx refuses one over 1 MiB. */
#define BATCH_BYTES (512 << 10)
#define GZIP_WINDOW (16 + MAX_WBITS)

struct sender {
	struct rt_otlp otlp;
	struct rt_otlp_exporter exporters[RT_OTLP_SIGNALS];
	uint64_t batched; /* the segment's events that this try or an earlier one has taken */
	bool served[RT_OTLP_SIGNALS]; /* a request of it has been taken */
	bool warned;
};

/* People paste the URL of one signal. */
static void cut_signal(char *url, const char *path)
{
	for (char *version = url; (version = strstr(version, "/v1/")); version++)
		if (!strcmp(version + strlen("/v1/"), path))
			*version = '\0';
}

static int open_otlp(struct rt_destination *to)
{
	struct sender *sender = to->state = calloc(1, sizeof(*sender));
	int err;

	if (!sender)
		return rt_fail(-ENOMEM, "out of memory");
	for (int signal = 0; signal < RT_OTLP_SIGNALS; signal++)
		cut_signal(to->base, rt_otlp_names[signal].path);
	err = rt_url_check(to->base, "the output after otlp+");
	for (int signal = 0; signal < RT_OTLP_SIGNALS && !err; signal++) {
		err = rt_otlp_exporter_open(&sender->exporters[signal], to, signal);
		sender->otlp.batches[signal].unwanted = !sender->exporters[signal].url;
	}
	return err ?: rt_otlp_read_resource(&sender->otlp, &(struct rt_recording){ 0 });
}

static void close_otlp(struct rt_destination *to)
{
	struct sender *sender = to->state;

	if (!sender)
		return;
	if (sender->otlp.spans.running && !to->status.waiting)
		rt_log(RINGTRACE_WARNING,
		       "%" PRIu64 " span%s had no stop, and OTLP takes only whole ones",
		       sender->otlp.spans.running, sender->otlp.spans.running == 1 ? "" : "s");
	for (int signal = 0; signal < RT_OTLP_SIGNALS; signal++)
		rt_otlp_exporter_close(&sender->exporters[signal]);
	rt_otlp_free(&sender->otlp);
	free(sender);
}

static void lose(struct rt_destination *to, uint64_t count)
{
	to->status.refused += count;
	to->recording->progress.refused += count;
}

static void note_refusal(struct rt_destination *to, int signal, uint64_t count, const char *why)
{
	const struct sender *sender = to->state;

	lose(to, count);
	rt_log(RINGTRACE_ERROR, "%.*s refused %" PRIu64 " %s: %.500s",
	       RT_URL_SHOWN(sender->exporters[signal].url), count, rt_otlp_names[signal].records,
	       *why ? why : "it gave no reason");
}

/* A success may be partial, and is not tried again. With nothing rejected, it is a warning. */
static void read_reply(struct rt_destination *to, int signal, uint64_t sent)
{
	Otlp__Reply *reply = otlp__reply__unpack(NULL, to->last->reply.size, to->last->reply.data);
	const Otlp__Shortfall *shortfall = reply ? reply->shortfall : NULL;
	struct sender *sender = to->state;

	if (shortfall && shortfall->rejected > 0) {
		note_refusal(to, signal, MIN((uint64_t)shortfall->rejected, sent), shortfall->why);
	} else if (shortfall && *shortfall->why && !sender->warned) {
		rt_log(RINGTRACE_WARNING, "%s says: %.500s", to->base, shortfall->why);
		sender->warned = true;
	}
	otlp__reply__free_unpacked(reply, NULL);
}

static void explain_failure(struct rt_otlp_exporter *exporter, int signal)
{
	struct rt_http *http = &exporter->http;
	Otlp__Failure *failure = otlp__failure__unpack(NULL, http->reply.size, http->reply.data);

	if (failure && *failure->why)
		snprintf(http->why, sizeof(http->why), "HTTP %ld, %.300s", http->status,
			 failure->why);
	otlp__failure__free_unpacked(failure, NULL);
	if (http->status == 401 || http->status == 403)
		rt_http_advise(http, " (credentials go in %s)", exporter->headers);
	else if (http->status == 404)
		rt_http_advise(http, " (if it takes no %s, set OTEL_%s_EXPORTER=none)",
			       rt_otlp_names[signal].records, rt_otlp_names[signal].variable);
	else if (exporter->gzip &&
		 (http->status == 400 || http->status == 415 || http->status == 500))
		rt_http_advise(
			http, " (not every server takes gzip; see OTEL_EXPORTER_OTLP_COMPRESSION)");
	else if (http->status == 200)
		rt_http_advise(http, " (OTLP over HTTP is usually on port 4318)");
	else if (!http->status && http->reached && !http->untrusted &&
		 rt_url_is_https(exporter->url))
		rt_http_advise(
			http,
			" (a client certificate goes in OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE, and its key in OTEL_EXPORTER_OTLP_CLIENT_KEY)");
	if (exporter->own_endpoint)
		rt_http_advise(http, ", at %.*s", RT_URL_SHOWN(exporter->url));
}

static void gzip(struct rt_buffer *body)
{
	z_stream stream = { .next_in = body->data, .avail_in = body->size };
	struct rt_buffer packed = { .failed = true };

	if (!body->failed &&
	    !deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY)) {
		rt_buffer_clear(&packed);
		stream.avail_out = deflateBound(&stream, body->size);
		stream.next_out = rt_buffer_extend(&packed, stream.avail_out);
		packed.failed = deflate(&stream, Z_FINISH) != Z_STREAM_END;
		packed.size = stream.total_out;
		deflateEnd(&stream);
	}
	rt_buffer_free(body);
	*body = packed;
}

static bool post(struct sender *sender, int signal, struct rt_otlp_batch *batch)
{
	struct rt_otlp_exporter *exporter = &sender->exporters[signal];
	struct rt_buffer body = { 0 };
	bool taken = false;

	rt_otlp_pack(batch, &body);
	if (exporter->gzip)
		gzip(&body);
	if (body.failed)
		rt_http_fail(&exporter->http, "cannot make a request", -ENOMEM);
	else if (!(taken = rt_http_send(&exporter->http, "POST", strdup(exporter->url),
					rt_otlp_bytes(&body).data, body.size)))
		explain_failure(exporter, signal);
	rt_buffer_free(&body);
	sender->served[signal] |= taken;
	return taken;
}

/*
 * A 404 is a wrong address, for which segments wait. But a server for one signal answers so to the
 * other, which must not hold up the first. An empty request tells the two cases apart.
 */
static bool takes_only_the_other(struct sender *sender, int signal)
{
	const struct rt_otlp_exporter *exporter = &sender->exporters[signal];
	int other = !signal;

	if (exporter->http.status != 404 || exporter->own_endpoint || sender->served[signal] ||
	    !sender->exporters[other].url)
		return false;
	return sender->served[other] || post(sender, other, &(struct rt_otlp_batch){ 0 });
}

/* RT_SENT unless it must be tried again. */
static enum rt_send_result send_batch(struct rt_destination *to, int signal)
{
	struct sender *sender = to->state;
	struct rt_otlp_batch *batch = &sender->otlp.batches[signal];

	to->last = &sender->exporters[signal].http;
	if (post(sender, signal, batch))
		read_reply(to, signal, batch->count);
	else if (rt_send_result_of(to->last) == RT_REFUSED || takes_only_the_other(sender, signal))
		note_refusal(to, signal, batch->count, to->last->why);
	else
		return rt_send_result_of(to->last);
	rt_otlp_clear(batch);
	to->recording->progress.done[signal] = sender->batched;
	rt_recording_save(to->recording);
	return RT_SENT;
}

static enum rt_send_result send_batches(struct rt_destination *to, size_t least_bytes)
{
	struct sender *sender = to->state;
	enum rt_send_result outcome = RT_SENT;

	for (int signal = 0; signal < RT_OTLP_SIGNALS && outcome == RT_SENT; signal++)
		if (sender->otlp.batches[signal].size >= least_bytes)
			outcome = send_batch(to, signal);
	return outcome;
}

/* What is still in a batch is of a segment that a full spool has dropped, and counted. */
static void begin_segment(struct rt_destination *to)
{
	struct sender *sender = to->state;

	sender->batched = 0;
	for (int signal = 0; signal < RT_OTLP_SIGNALS; signal++) {
		rt_otlp_clear(&sender->otlp.batches[signal]);
		sender->otlp.batches[signal].done = to->recording->progress.done[signal];
	}
	rt_otlp_read_resource(&sender->otlp, to->recording);
	if (to->recording->carried.size)
		rt_otlp_load_spans(&sender->otlp, to->recording->carried.data,
				   to->recording->carried.size);
	rt_buffer_free(&to->recording->carried);
}

/* Another recorder may have to send their stops, when their starts have left the spool. */
static void carry_running_spans(struct rt_destination *to)
{
	struct sender *sender = to->state;
	struct rt_buffer spans = { 0 };

	rt_otlp_save_spans(&sender->otlp, &spans, RT_RECORDING_MAX_SIZE / 2);
	rt_recording_carry(to->recording, &spans);
	rt_buffer_free(&spans);
}

/* For each signal, the progress counts the segment's events up to the end of its last request. */
static enum rt_send_result send_segment(struct rt_destination *to, struct rt_spooled *segment)
{
	struct rt_trace *trace = &segment->trace;
	struct sender *sender = to->state;
	const struct nt_read_event *event;
	enum rt_send_result outcome;

	if (!to->again)
		begin_segment(to);
	outcome = send_batches(to, BATCH_BYTES);
	while (outcome == RT_SENT && (event = rt_trace_next(trace))) {
		if (trace->events <= sender->batched)
			continue;
		sender->batched = trace->events;
		lose(to, !rt_otlp_take(&sender->otlp, trace, event));
		outcome = send_batches(to, BATCH_BYTES);
	}
	if (trace->error) {
		rt_http_fail(to->last, "cannot read a segment", trace->error);
		return RT_RETRY;
	}
	outcome = outcome == RT_SENT ? send_batches(to, 1) : outcome;
	if (outcome != RT_SENT)
		return outcome;
	carry_running_spans(to);
	return rt_send_result_of_parts(to, segment);
}

const struct rt_protocol rt_otlp_protocol = {
	.open = open_otlp,
	.send = send_segment,
	.must_drain = true,
	.takes = "spans or events",
	.remedy = "check the address and the OTEL_* variables",
	.close = close_otlp,
};
