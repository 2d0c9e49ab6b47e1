// SPDX-License-Identifier: MIT
#include "user/tools/collector/ingest_result.h"

#include <errno.h>
#include <stdatomic.h>
#include <time.h>

#include "user/base/log.h"

#define LOG_PERIOD_S 10

const struct rt_http_reply rt_http_replies[RT_INGEST_RESULTS] = {
	[RT_SOUND] = { "", 201, "stored" },
	[RT_STORED_BEFORE] = { "", 200, "stored before" },
	[RT_BAD_NAME] = { "bad_name", 400,
			  "the path must end as in /HOST/PROGRAM/STREAM/00000001.nettrace.zst" },
	[RT_TOO_LARGE] = { "too_large", 413,
			   "the body is larger than the collector's --max-upload; rotate sooner" },
	[RT_UNPACKS_TOO_LARGE] = { "unpacks_too_large", 413,
				   "the trace is larger than the collector's --max-unpacked; rotate sooner" },
	[RT_WINDOW_TOO_LARGE] = { "window_too_large", 413,
				  "the zstd window is over 8 MB; compress at level 19 or less, without --long" },
	[RT_NOT_A_TRACE] = { "not_a_trace", 415,
			     "this is not a NetTrace file, either plain or compressed with zstd" },
	[RT_DAMAGED] = { "damaged", 422, "the trace or its compression is damaged" },
	[RT_UNFINISHED] = { "unfinished", 422,
			    "the trace is cut short; only whole ones are taken" },
	[RT_DIFFERENT] = { "different", 422,
			   "another trace is stored under this name; give this one a name of its own" },
	[RT_STILL_LIVE] = { "still_live", 409,
			    "a live stream is writing this segment; try again later" },
	[RT_NO_TOKEN] = { "no_token", 401,
			  "this collector needs a token, and got none; senders take it from RINGTRACE_TOKEN or --token-file, and a browser as the password" },
	[RT_UNAUTHORIZED] = { "unauthorized", 401,
			      "the token is not this collector's; give the one that it was started with" },
	[RT_OTHER_USER] = { "other_user", 403,
			    "without a token, the collector shows its pages only to its own user and root; give it a token, or --no-token to let anyone in" },
	[RT_UNKNOWN_USER] = { "unknown_user", 403,
			      "the kernel does not tell which user asks, which takes its module tcp_diag; give the collector a token, or --no-token to let anyone in" },
	[RT_FOREIGN_HOST] = { "foreign_host", 403,
			      "without a token, the collector answers only to localhost and to IP addresses; give it a token, or --no-token" },
	[RT_CROSS_SITE] = { "cross_site", 403, "another site's page made this request" },
	[RT_CROWDED] = { "crowded", 503,
			 "the collector has its --max-connections open; try again later" },
	[RT_STREAMS_OFF] = { "streams_off", 403,
			     "live streams carry no token, so a collector that has one, or is beyond loopback, needs --allow-streams for them (--allow-streams=local: only on loopback and unix:)" },
	[RT_STREAM_REPEATS] = { "stream_repeats", 409,
				"a live stream repeats a segment that is stored already" },
	[RT_DISK_FULL] = { "disk_full", 507,
			   "the collector's disk is full; make room, or give it a --keep-size" },
	[RT_FAULT] = { "fault", 500, "the collector could not store it" },
};

_Atomic uint64_t rt_ingest_counts[RT_INGEST_RESULTS];
static _Atomic time_t logged[RT_INGEST_RESULTS];

const struct rt_http_reply *rt_ingest_note(int result, const char *subject)
{
	int outcome = result;
	time_t now = time(NULL) / LOG_PERIOD_S;

	if (result < 0)
		outcome = result == -ENOSPC || result == -EDQUOT ? RT_DISK_FULL : RT_FAULT;
	rt_ingest_counts[outcome]++;
	if (outcome >= RT_FIRST_REFUSAL && atomic_exchange(&logged[outcome], now) != now)
		rt_log(RINGTRACE_WARNING, "%.800s: %s", subject,
		       outcome == RT_FAULT ? rt_strerror(result) : rt_http_replies[outcome].text);
	return &rt_http_replies[outcome];
}
