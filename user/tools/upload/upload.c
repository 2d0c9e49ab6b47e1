// SPDX-License-Identifier: MIT
#include "user/tools/upload/upload.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "user/base/atomic.h"
#include "user/base/log.h"
#include "user/base/system.h"
#include "user/tools/upload/protocol.h"
#include "user/tools/upload/spool.h"
#include "user/tools/upload/url.h"

#define TICK (250 * RT_MS)
/* While nothing waits, looking for a segment takes at most one part in so many of the time. */
#define LISTING_SHARE 100
#define MIN_BACKOFF (250 * RT_MS)
#define MAX_BACKOFF (10 * RT_SECOND)

static const struct scheme {
	const char *start;
	size_t skipped; /* to get to the server's own URL */
	const struct rt_protocol *protocol;
} schemes[] = {
	{ "http://", 0, &rt_collector_protocol },
	{ "https://", 0, &rt_collector_protocol },
	{ "s3://", 0, &rt_s3_protocol },
	{ "pyroscope+", sizeof("pyroscope+") - 1, &rt_pyroscope_protocol },
	{ "otlp+", sizeof("otlp+") - 1, &rt_otlp_protocol },
	{ 0 },
};

struct rt_upload {
	char *url;
	const struct rt_protocol *protocol;
	pthread_t thread;
	uint32_t bell;
	uint64_t deadline; /* UINT64_MAX while the session runs */
	bool started, drained;

	/* The thread's own. */
	struct rt_destination to;
	struct rt_spool spool;
	enum rt_send_result logged; /* the last outcome that was logged, or RT_SENT */
	uint64_t backoff;
};

static uint64_t deadline(struct rt_upload *upload)
{
	return rt_atomic_load(&upload->deadline, ACQUIRE);
}

/* Keeps the spool within its size while we wait. True once the deadline has passed. */
static bool meanwhile(void *context)
{
	struct rt_upload *upload = context;

	rt_spool_poll(&upload->spool);
	return rt_now() >= deadline(upload);
}

/* The end of the session cuts a wait short, unless the server asked for it. */
static void rest(struct rt_upload *upload, uint64_t ns, uint64_t asked)
{
	uint64_t began = rt_now(), was = deadline(upload), now;

	for (rt_bell_arm(&upload->bell); !meanwhile(upload); rt_bell_arm(&upload->bell)) {
		uint64_t end = began + MAX(deadline(upload) == was ? ns : 0, asked);

		if ((now = rt_now()) >= end)
			return;
		rt_bell_sleep(&upload->bell, MIN(end - now, TICK));
	}
}

/* Once for each outage, not for each try. */
static void log_change(struct rt_upload *upload, enum rt_send_result outcome)
{
	const struct rt_http *http = upload->to.last;
	const char *remedy = http->untrusted ? "name the server's authority with --ca-file"
					     : upload->protocol->remedy;

	if (outcome == upload->logged)
		return;
	upload->logged = outcome;
	if (outcome == RT_SENT)
		rt_log(RINGTRACE_INFO, "%s takes segments again", upload->url);
	else if (outcome == RT_RETRY)
		rt_log(RINGTRACE_WARNING, "cannot upload to %s: %s; segments wait in the spool",
		       upload->url, http->why);
	else
		rt_log(RINGTRACE_ERROR, "cannot upload to %s: %s; %s", upload->url, http->why,
		       remedy);
}

/* A protocol that goes on after a part's refusal has counted that part, and said why. */
static void refuse(struct rt_upload *upload, struct rt_spooled *segment)
{
	uint64_t events =
		rt_spool_set_aside(&upload->spool, segment, upload->protocol->takes_stubs);

	upload->to.status.set_aside++;
	if (upload->to.recording->progress.refused) {
		rt_log(RINGTRACE_ERROR, "what was refused is kept in %s.refused", segment->path);
		return;
	}
	upload->to.status.refused += events;
	rt_log(RINGTRACE_ERROR, "%s refused %" PRIu64 " events: %s; they are kept in %s.refused",
	       upload->url, events, upload->to.last->why, segment->path);
}

static enum rt_send_result send_segment(struct rt_upload *upload, struct rt_spooled *segment)
{
	const struct nt_read_header *header = &segment->trace.inputs[0]->header;
	uint64_t until = nt_header_number(header, NT_KEY_UNTIL);
	struct rt_segment_progress *progress = &upload->to.recording->progress;
	uint64_t number = rt_spooled_file_number(segment->path);
	enum rt_send_result outcome;

	if (progress->segment != number)
		*progress =
			(struct rt_segment_progress){ .segment = number, .since = progress->since };
	/* Snapshots overlap, which only a store of whole segments can sort out by itself. */
	if (!upload->protocol->takes_stubs && progress->since > header->start &&
	    progress->since < until)
		segment->trace.filter.from = rt_saturate(progress->since - header->start);
	outcome = upload->protocol->send(&upload->to, segment);
	if (outcome == RT_SENT || outcome == RT_EMPTY)
		unlink(segment->path);
	upload->to.status.sent += outcome == RT_SENT;
	upload->to.status.empty += outcome == RT_EMPTY;
	if (outcome == RT_REFUSED)
		refuse(upload, segment);
	else if (outcome == RT_SENT)
		log_change(upload, outcome);
	if (outcome != RT_RETRY && outcome != RT_DENIED && until) {
		progress->since = until;
		rt_recording_save(upload->to.recording);
	}
	return outcome;
}

/* A collector that refuses a stub has the segment itself. */
static enum rt_send_result send_stub(struct rt_upload *upload, struct rt_spooled *stub)
{
	enum rt_send_result outcome =
		upload->protocol->takes_stubs ? upload->protocol->send(&upload->to, stub) : RT_SENT;

	if (outcome == RT_SENT || outcome == RT_REFUSED)
		unlink(stub->path);
	return outcome;
}

/* At random within the upper half, so that a fleet does not come back all at once. */
static void back_off(struct rt_upload *upload)
{
	uint64_t most = deadline(upload) == UINT64_MAX ? MAX_BACKOFF : RT_SECOND;

	upload->backoff = MIN(MAX(2 * upload->backoff, MIN_BACKOFF), most);
	rest(upload, upload->backoff - rt_now() * 1009 % (upload->backoff / 2),
	     upload->to.last->retry_ns);
}

/* False once there is no reason to go on. */
static bool send_oldest(struct rt_upload *upload)
{
	bool draining = deadline(upload) != UINT64_MAX;
	struct rt_spooled segment;
	enum rt_send_result outcome;
	bool waits;

	if (!rt_spool_oldest(&upload->spool, &segment)) {
		if (!draining)
			rest(upload, MAX(TICK, upload->spool.listing_ns * LISTING_SHARE), 0);
		return !draining;
	}
	upload->to.recording = upload->spool.sending;
	upload->to.again = rt_spool_is_kept_first(&upload->spool, &segment);
	outcome = (rt_spooled_is_stub(segment.path) ? send_stub : send_segment)(upload, &segment);
	waits = outcome == RT_RETRY || outcome == RT_DENIED;
	rt_spool_keep_first(&upload->spool, waits ? &segment : NULL);
	rt_spooled_close(&segment);
	if (!waits) {
		upload->backoff = 0;
		return true;
	}
	/* A try that the deadline cut short says nothing of the server. */
	if (rt_now() < deadline(upload) || upload->to.last->reached)
		log_change(upload, outcome);
	if (outcome == RT_DENIED && draining)
		return false;
	back_off(upload);
	return true;
}

static void *run(void *context)
{
	struct rt_upload *upload = context;
	struct rt_upload_status *status = &upload->to.status;

	prctl(PR_SET_NAME, "ringtrace-send");
	while (rt_now() < deadline(upload) && send_oldest(upload))
		continue;
	status->waiting = rt_spool_leave(&upload->spool);
	status->dropped = upload->spool.dropped_events;
	status->failed =
		status->refused || status->set_aside ||
		(status->waiting && (upload->logged == RT_DENIED || upload->protocol->must_drain));
	rt_atomic_store(&upload->drained, true, RELEASE);
	return NULL;
}

static const struct scheme *find_scheme(const char *output)
{
	const struct scheme *scheme = schemes;

	while (scheme->start && strncasecmp(output, scheme->start, strlen(scheme->start)) != 0)
		scheme++;
	return scheme;
}

static int open_destination(struct rt_upload *upload, const struct rt_upload_options *options)
{
	const struct scheme *scheme = find_scheme(upload->url);
	struct rt_destination *to = &upload->to;

	upload->protocol = scheme->protocol;
	if (!upload->protocol)
		return rt_fail(-EINVAL,
			       "the output is no usable URL: it has a space in its scheme");
	/* The URL goes into messages, and anybody can read a command line. */
	if (strpbrk(upload->url, "@?#"))
		return rt_fail(
			-EINVAL,
			"an output's URL takes no password or query; secrets come from the environment");
	to->http = (struct rt_http){ .meanwhile = meanwhile, .context = upload };
	to->last = &to->http;
	to->options = options;
	to->base = rt_url_join(upload->url + scheme->skipped, (const char *[]){ NULL });
	if (!to->base)
		return rt_fail(-ENOMEM, "out of memory");
	return rt_http_open(&to->http) ?: upload->protocol->open(to) ?: rt_choose_authorities(&to->http, to->base, options->ca_file, upload->protocol->ca_variable);
}

int rt_upload_open(struct rt_upload **out, const char *url, const struct rt_upload_options *options,
		   char path[PATH_MAX])
{
	struct rt_strview typed = rt_strview(url);
	struct rt_upload *upload = calloc(1, sizeof(*upload) + typed.length + 1);
	int err;

	if (!upload)
		return rt_fail(-ENOMEM, "out of memory");
	upload->url = memcpy(upload + 1, typed.text, typed.length);
	upload->deadline = UINT64_MAX;
	upload->spool.folder = -1;
	upload->to.status.spool = upload->spool.path;
	err = open_destination(upload, options)
		      ?: rt_spool_open(&upload->spool, options->spool_dir, options->spool_max,
				       find_scheme(upload->url)->start, upload->to.base);
	if (err) {
		rt_upload_close(upload);
		return err;
	}
	upload->to.status.takes = upload->protocol->takes;
	snprintf(path, PATH_MAX, "%s/%s.nettrace", upload->spool.path, upload->spool.own.name);
	*out = upload;
	return 0;
}

bool rt_upload_same(const struct rt_upload *one, const struct rt_upload *other)
{
	return !strcmp(one->spool.prefix, other->spool.prefix);
}

int rt_upload_start(struct rt_upload *upload)
{
	int err = -pthread_create(&upload->thread, NULL, run, upload);

	upload->started = !err;
	return err ? rt_fail(err, "cannot start a thread for uploads: %s", rt_strerror(err)) : 0;
}

void rt_upload_drain(struct rt_upload *upload, uint64_t ms)
{
	rt_atomic_store(&upload->deadline, rt_now() + ms * RT_MS, RELEASE);
	rt_bell_ring(&upload->bell);
}

const struct rt_upload_status *rt_upload_drained(struct rt_upload *upload)
{
	return rt_atomic_load(&upload->drained, ACQUIRE) ? &upload->to.status : NULL;
}

void rt_upload_close(struct rt_upload *upload)
{
	if (upload->started) {
		rt_upload_drain(upload, 0);
		pthread_join(upload->thread, NULL);
	}
	if (upload->protocol && upload->protocol->close)
		upload->protocol->close(&upload->to);
	rt_http_close(&upload->to.http);
	rt_spool_close(&upload->spool);
	free(upload->to.base);
	free(upload);
}
