/* SPDX-License-Identifier: MIT */
/* Turns a trace's events into OTLP's spans and log records, and gathers them for requests. */
#pragma once

#include "user/base/map.h"
#include "user/trace/model/spans.h"
#include "user/trace/model/trace.h"

enum rt_otlp_signal {
	RT_OTLP_TRACES,
	RT_OTLP_LOGS,
	RT_OTLP_SIGNALS,
};

struct rt_otlp_group {
	struct rt_buffer resource, records;
};

struct rt_otlp_batch {
	bool unwanted;
	uint64_t done; /* the trace's first events, whose records were sent by an earlier try */
	uint64_t count;
	size_t size;
	rt_map(struct rt_otlp_group) groups; /* by process and provider */
};

/* A zeroed one is ready. It outlasts segments, as spans do. */
struct rt_otlp {
	struct rt_spans spans;
	struct rt_otlp_batch batches[RT_OTLP_SIGNALS];
	struct rt_dict described;  /* the keys of @resource */
	struct rt_buffer resource; /* the attributes that the user gave */
	uint64_t epoch;		   /* the date at which the trace's clock was 0 */
	struct rt_buffer record, scratch, mended;
};

void rt_otlp_free(struct rt_otlp *otlp);
/* Gives every resource an attribute, unless it has one with that key. 0 or -ENOMEM. */
int rt_otlp_describe(struct rt_otlp *otlp, const char *key, const char *text);

/* Takes the event that @trace just gave. False if memory ran out, and it was left out. */
bool rt_otlp_take(struct rt_otlp *otlp, const struct rt_trace *trace,
		  const struct nt_read_event *event);
/* Writes the fields of the running spans, in up to @most bytes, for another to load. */
void rt_otlp_save_spans(const struct rt_otlp *otlp, struct rt_buffer *out, size_t most);
void rt_otlp_load_spans(struct rt_otlp *otlp, const uint8_t *saved, size_t size);
/* Fills an empty @body. */
void rt_otlp_pack(struct rt_otlp_batch *batch, struct rt_buffer *body);
void rt_otlp_clear(struct rt_otlp_batch *batch);
