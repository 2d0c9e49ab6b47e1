// SPDX-License-Identifier: MIT
#include "user/tools/cli/record/uploads.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>

#include "user/base/log.h"
#include "user/base/strview.h"
#include "user/tools/cli/record/record.h"
#include "user/tools/cli/token.h"
#include "user/tools/upload/upload.h"

#define SEGMENT_MS 10000
#define SEGMENT_BYTES (32 << 20)
#define MIN_SPOOL (256 << 10)
#define POLL_MS 10
/* A wait this long is explained. */
#define LONG_WAIT_MS 1000

static struct rt_upload_options settings = { .spool_max = 1 << 30 };
static const char *token_file;
static uint64_t drain_ms = 30000;

static struct sender {
	struct rt_upload *upload;
	const char *url;
	char path[PATH_MAX];
} senders[RT_MAX_OUTPUTS], *senders_end = senders;

#define for_each_sender(sender) \
	for (struct sender *sender = senders; (sender) < senders_end; (sender)++)

static const char *take_path(const char **path, const char *text)
{
	*path = text;
	return rt_strview(text).length ? NULL : "a path";
}

static const char *parse_spool_dir(struct ringtrace_options *options, const char *text)
{
	(void)options;
	return take_path(&settings.spool_dir, text);
}

static const char *parse_spool_max(struct ringtrace_options *options, const char *text)
{
	(void)options;
	return rt_strview_bytes(rt_strview(text), &settings.spool_max) &&
			       settings.spool_max >= MIN_SPOOL
		       ? NULL
		       : "a size from 256 KB, such as " RT_SIZE_FORMS;
}

static const char *parse_drain(struct ringtrace_options *options, const char *text)
{
	(void)options;
	drain_ms = 0;
	return rt_strview_in(rt_strview(text), "0,0s,0ms") ||
			       rt_strview_ms(rt_strview(text), &drain_ms)
		       ? NULL
		       : "0, or a time such as " RT_TIME_FORMS;
}

static const char *parse_token_file(struct ringtrace_options *options, const char *text)
{
	(void)options;
	return take_path(&token_file, text);
}

static const char *parse_ca_file(struct ringtrace_options *options, const char *text)
{
	(void)options;
	return take_path(&settings.ca_file, text);
}

const struct rt_option cli_upload_options[] = {
	{ "spool-dir", 0, "RINGTRACE_SPOOL_DIR", "DIR",
	  "where uploads wait (default ~/.cache/ringtrace/spool)", parse_spool_dir },
	{ "spool-max", 0, "RINGTRACE_SPOOL_MAX", "SIZE",
	  "past this the oldest of them are dropped (default 1GB)", parse_spool_max },
	{ "drain-timeout", 0, "RINGTRACE_DRAIN_TIMEOUT", "TIME",
	  "how long to go on uploading at the end (default 30s)", parse_drain },
	{ "token-file", 0, NULL, "FILE", "the collector's token, in place of RINGTRACE_TOKEN",
	  parse_token_file },
	{ "ca-file", 0, "RINGTRACE_CA_FILE", "FILE",
	  "authorities for HTTPS, in place of the system's", parse_ca_file },
	{ 0 },
};

int cli_uploads_add(struct rt_output_config *output)
{
	struct sender *added = senders_end;
	int err;

	if (added == senders) {
		settings.token = cli_token(token_file);
		settings.token_source = cli_token_source(token_file);
	}
	added->url = output->name;
	err = rt_upload_open(&added->upload, added->url, &settings, added->path);
	if (err)
		return err;
	senders_end++;
	for_each_sender(sender)
		if (sender != added && rt_upload_same(sender->upload, added->upload))
			return rt_fail(-EINVAL, "-o names the same output twice; give each once");
	/* A segment cannot be dropped while it is written, so it is a small part of the spool. */
	*output = (struct rt_output_config){
		.name = added->path,
		.rotate_ms = output->rotate_ms
				     ?: output->rotate_bytes ? 0
							     : SEGMENT_MS,
		.rotate_bytes = MIN(output->rotate_bytes ?: SEGMENT_BYTES, settings.spool_max / 4),
	};
	return rt_upload_start(added->upload);
}

const char *cli_uploads_url(const struct rt_output_config *output)
{
	for_each_sender(sender)
		if (output->name == sender->path)
			return sender->url;
	return NULL;
}

static void drain_all(uint64_t ms)
{
	for_each_sender(sender)
		rt_upload_drain(sender->upload, ms);
}

static const struct rt_upload_status *await(struct sender *sender, int signals, uint64_t began)
{
	struct pollfd watched = { .fd = signals, .events = POLLIN };
	const struct rt_upload_status *status;
	struct signalfd_siginfo info;
	bool told = drain_ms <= 2 * LONG_WAIT_MS;

	while (!(status = rt_upload_drained(sender->upload))) {
		if (poll(&watched, 1, POLL_MS) > 0 && cli_signals_take(signals, &info) &&
		    cli_now_ms() - began > CLI_ECHO_MS)
			drain_all(0);
		if (!told && (told = cli_now_ms() - began > LONG_WAIT_MS))
			cli_note(
				"uploading for %.0f s at most; Ctrl-C leaves the rest in the spool",
				drain_ms / 1e3);
	}
	return status;
}

static void sum_up(const char *url, const struct rt_upload_status *status)
{
	cli_note("sent %s segment%s to %s", cli_count(status->sent), status->sent == 1 ? "" : "s",
		 url);
	if (status->empty && !status->sent && !status->set_aside && !status->waiting)
		cli_note("that server takes %s, and the recording held none", status->takes);
	if (status->refused)
		cli_warn("%s events did not get there", cli_count(status->refused));
	if (status->waiting)
		cli_warn("%s segment%s in %s; the next recording with this output sends %s",
			 cli_count(status->waiting), status->waiting == 1 ? " waits" : "s wait",
			 status->spool, status->waiting == 1 ? "it" : "them");
}

bool cli_uploads_finish(int signals, bool recorded)
{
	uint64_t began = cli_now_ms(), dropped = 0;
	bool failed = false;

	drain_all(recorded ? drain_ms : 0);
	for (struct sender *sender = senders; recorded && sender < senders_end; sender++) {
		const struct rt_upload_status *status = await(sender, signals, began);

		sum_up(sender->url, status);
		failed |= status->failed;
		dropped += status->dropped;
	}
	if (dropped)
		cli_warn("the full spool dropped %s events in all", cli_count(dropped));
	for_each_sender(sender)
		rt_upload_close(sender->upload);
	return !failed;
}
