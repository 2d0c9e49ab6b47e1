/* SPDX-License-Identifier: MIT */
/* OpenTelemetry's variables: where and how signals go, and the resource. Errors are logged. */
#pragma once

#include "user/tools/upload/otlp_batch.h"
#include "user/tools/upload/protocol.h"

struct rt_otlp_names {
	const char *path, *variable; /* "logs", and "LOGS" as in a variable's name */
	const char *records;
};

extern const struct rt_otlp_names rt_otlp_names[RT_OTLP_SIGNALS];

struct rt_otlp_exporter {
	char *url;	   /* NULL if the signal is left out */
	bool own_endpoint; /* it is not under the output's URL */
	bool gzip;
	char headers[48]; /* the variable that applies, for messages */
	struct rt_http http;
};

/* Of a zeroed one, which must be closed even if this fails. */
int rt_otlp_exporter_open(struct rt_otlp_exporter *exporter, const struct rt_destination *to,
			  enum rt_otlp_signal signal);
void rt_otlp_exporter_close(struct rt_otlp_exporter *exporter);

/* Replaces the attributes that the user gave with those of @recording. */
int rt_otlp_read_resource(struct rt_otlp *otlp, const struct rt_recording *recording);
