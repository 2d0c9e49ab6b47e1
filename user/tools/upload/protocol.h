/* SPDX-License-Identifier: MIT */
/* What each kind of server implements: how it is set up, and how one segment is sent to it. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "user/base/strview.h"
#include "user/tools/upload/http.h"
#include "user/tools/upload/recording.h"
#include "user/tools/upload/spooled.h"
#include "user/tools/upload/upload.h"

enum rt_send_result {
	RT_SENT,
	RT_EMPTY,   /* it held nothing that this kind of server takes */
	RT_RETRY,   /* an outage */
	RT_DENIED,  /* until somebody mends a setting; it is tried again all the same */
	RT_REFUSED, /* this segment or a part of it, for good */
};

struct rt_destination {
	struct rt_http http;
	struct rt_http *last; /* of the last request: @http, unless the protocol has its own */
	char *base;	      /* the URL; a protocol may replace it */
	const struct rt_upload_options *options;
	struct rt_recording *recording; /* the segment's, with its progress */
	bool again;			/* the last try was of the same segment */
	struct rt_upload_status status;
	void *state; /* the protocol's own */
};

struct rt_protocol {
	/* Takes the rest of its settings from the environment. Errors are logged. */
	int (*open)(struct rt_destination *to);
	/* @to->last->why explains a failure. */
	enum rt_send_result (*send)(struct rt_destination *to, struct rt_spooled *segment);
	bool takes_stubs;   /* its store is read as segments, so a stub can stand for a lost one */
	bool must_drain;    /* segments that wait at the end are a failure, even in an outage */
	const char *takes;  /* for RT_EMPTY */
	const char *remedy; /* for RT_DENIED */
	const char *ca_variable;		  /* its own name for --ca-file, or NULL */
	void (*close)(struct rt_destination *to); /* if it has a state; also after a failed open */
};

extern const struct rt_protocol rt_collector_protocol, rt_s3_protocol, rt_pyroscope_protocol,
	rt_otlp_protocol;

/* What a failed request means, by HTTP's usual rules. */
enum rt_send_result rt_send_result_of(const struct rt_http *http);

/* Of a segment that was read to its end, and whose parts have all been answered for good. */
enum rt_send_result rt_send_result_of_parts(struct rt_destination *to,
					    const struct rt_spooled *segment);
/* For HTTPS, trusts @file, or else what @variable or the usual ones name. Either may be NULL. */
int rt_choose_authorities(struct rt_http *http, const char *url, const char *file,
			  const char *variable);

/* A text without the space around it, or NULL if empty. It holds until the caller returns. */
#define rt_trimmed(string)                                                \
	({                                                                \
		struct rt_strview word_ = rt_strview(string);             \
		word_.length ? strndupa(word_.text, word_.length) : NULL; \
	})
#define rt_variable(name) rt_trimmed(getenv(name) ?: "")
