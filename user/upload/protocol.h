/* SPDX-License-Identifier: MIT */
/* How a segment is sent to each kind of store. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "user/base/words.h"
#include "user/upload/http.h"
#include "user/upload/spooled.h"
#include "user/upload/upload.h"

enum rt_fate {
	RT_SENT,
	RT_RETRY,   /* an outage */
	RT_DENIED,  /* until somebody mends a setting; it is tried again all the same */
	RT_REFUSED, /* this segment, for good */
};

struct rt_destination {
	struct rt_http http;
	char *base; /* the URL; a protocol may replace it */
	const struct rt_upload_options *options;
	uint32_t parts_sent; /* of the segment, where it takes several requests */
	uint64_t lost;	     /* events that the server refused */
	void *state;	     /* the protocol's own */
};

struct rt_protocol {
	/* Takes the rest of its settings from the environment. Errors are logged. */
	int (*open)(struct rt_destination *to);
	/* @to->http.why explains a failure. */
	enum rt_fate (*send)(struct rt_destination *to, struct rt_spooled *segment);
	bool takes_stubs;   /* its store is read as segments, so a missing one can be told of */
	const char *remedy; /* for RT_DENIED */
	const char *ca_variable;		  /* its own name for --ca-file, or NULL */
	void (*close)(struct rt_destination *to); /* if it has a state; also after a failed open */
};

extern const struct rt_protocol rt_collector_protocol, rt_s3_protocol, rt_pyroscope_protocol,
	rt_otlp_protocol;

/* What a failed request means, by HTTP's usual rules. */
enum rt_fate rt_fate_of(const struct rt_http *http);

/* A variable without the space around it, or NULL if empty. It holds until the caller returns. */
#define rt_variable(name)                                                 \
	({                                                                \
		struct rt_word word_ = rt_word(getenv(name) ?: "");       \
		word_.length ? strndupa(word_.text, word_.length) : NULL; \
	})
