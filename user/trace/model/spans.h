/* SPDX-License-Identifier: MIT */
/*
 * Joins each span's start to its stop, by their activity id, in bounded memory. A view's form of
 * the start's fields waits here for the stop. See docs/reference/spans.md.
 */
#pragma once

#include "nettrace/read/read.h"
#include "user/base/map.h"
#include "user/protocol/records/labels.h"

/* Past this many at once, the older half count as unfinished. */
#define RT_SPANS_MAX_RUNNING (1 << 19)
/* Later names share one. */
#define RT_SPANS_MAX_NAMES 10000
#define RT_SPAN_NAME_SIZE 256

/* An activity id: the span ids of the process's outermost span, and of the span itself. */
struct rt_activity {
	uint64_t root, own;
};

enum rt_span_edge {
	RT_SPAN_NEITHER,
	RT_SPAN_START,
	RT_SPAN_STOP,
};

/* What a view made of a start's fields. They are not kept raw, as a schema ends with its input. */
struct rt_span_fields {
	size_t size;
	uint8_t bytes[];
};

/* What a start or a stop says. */
struct rt_span {
	enum rt_span_edge edge;
	struct rt_activity id, parent; /* no parent is all zeros */
	uint64_t remote_parent;
	int64_t start;	   /* on the event's clock, so perhaps negative */
	uint64_t duration; /* 0 at a start */
	uint64_t pid, tid;
	const struct rt_span_fields *fields; /* at a stop, until the next: those kept, or NULL */
	char trace_id[33];
	char name[RT_SPAN_NAME_SIZE];
};

/* A span that is running, or stopped a short while ago. */
struct rt_known_span {
	struct rt_activity parent;
	int64_t start;
	uint64_t note;		       /* the caller's; 0 at first */
	struct rt_span_fields *fields; /* while it runs, or NULL */
	uint32_t name;		       /* for rt_spans_name() */
	uint8_t state;
	char trace_id[33];
};

/* A zeroed one is ready. */
struct rt_spans {
	uint64_t running;
	uint64_t forgotten; /* while they ran */
	uint64_t unstarted; /* stops without their start */
	size_t field_bytes;
	int error; /* -ENOMEM; it stays */
	/* If set, gets each running span that is forgotten, at the latest by rt_spans_free(). */
	void (*forget)(struct rt_spans *spans, const struct rt_known_span *span);

	struct rt_dict known, names;
	uint32_t kept; /* of @known, when it was last swept */
	struct rt_span_fields *given;
	struct rt_buffer scratch;
};

/* Whether @event has the form of a start or a stop. If so, fills @span. */
bool rt_span_read(struct rt_span *span, const struct nt_read_event *event,
		  struct rt_buffer *scratch);
/* A label's text, or NULL. */
const char *rt_event_label(const struct nt_read_event *event, const char *key);
/* All zeros for NULL. */
struct rt_activity rt_activity_of(const uint8_t *guid);

void rt_spans_free(struct rt_spans *spans);
/*
 * Takes any event. If it starts or stops a span, fills @span and returns what is known of that,
 * which holds until the next span is added. Otherwise NULL, also for a running span's start.
 */
struct rt_known_span *rt_spans_take(struct rt_spans *spans, const struct nt_read_event *event,
				    struct rt_span *span);
/* Adds a span as running, whose start will not come. NULL if memory ran out. */
struct rt_known_span *rt_spans_expect(struct rt_spans *spans, const struct rt_span *span);
/* Keeps @size bytes with a running @span, for its stop. False if memory ran out. */
bool rt_spans_keep(struct rt_spans *spans, struct rt_known_span *span, const void *fields,
		   size_t size);
struct rt_known_span *rt_spans_find(const struct rt_spans *spans, struct rt_activity id);
/* For an @index below @names.count. It holds until the next span is added. */
const char *rt_spans_name(const struct rt_spans *spans, uint32_t index);

static inline struct rt_activity rt_activity_root(struct rt_activity id)
{
	return (struct rt_activity){ id.root, id.root };
}
