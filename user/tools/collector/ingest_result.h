/* SPDX-License-Identifier: MIT */
/*
 * What became of a segment, a request or a connection. Functions return these beside negative
 * errnos, so that no fault of our disk can pass for a fault of the segment, which its sender
 * would then give up.
 */
#pragma once

#include <stdint.h>

enum rt_ingest_result {
	RT_SOUND,
	RT_STORED_BEFORE,
	RT_BAD_NAME,
	RT_TOO_LARGE,
	RT_UNPACKS_TOO_LARGE,
	RT_WINDOW_TOO_LARGE,
	RT_NOT_A_TRACE,
	RT_DAMAGED,
	RT_UNFINISHED,
	RT_DIFFERENT,
	RT_STILL_LIVE,
	RT_NO_TOKEN,
	RT_UNAUTHORIZED,
	RT_OTHER_USER,
	RT_UNKNOWN_USER,
	RT_FOREIGN_HOST,
	RT_CROSS_SITE,
	RT_CROWDED,
	RT_STREAMS_OFF,
	RT_STREAM_REPEATS,
	RT_DISK_FULL,
	RT_FAULT,
	RT_INGEST_RESULTS,
	RT_FIRST_REFUSAL = RT_BAD_NAME,
};

struct rt_http_reply {
	const char *reason; /* in the metrics */
	unsigned status;    /* in HTTP */
	const char *text;
};

extern const struct rt_http_reply rt_http_replies[RT_INGEST_RESULTS];
extern _Atomic uint64_t rt_ingest_counts[RT_INGEST_RESULTS];

/* Counts a result or an errno, and logs a refusal of @subject. Returns what to tell the sender. */
const struct rt_http_reply *rt_ingest_note(int result, const char *subject);
