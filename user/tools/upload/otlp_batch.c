// SPDX-License-Identifier: MIT
#include "user/tools/upload/otlp_batch.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/system.h"
#include "user/protocol/profiler.h"
#include "user/protocol/records/hooks.h"
#include "user/tools/upload/otlp_values.h"
#include "user/trace/export/protobuf.h"

/* Past this, spans that start go without their fields. */
#define MAX_FIELD_BYTES (256 << 20)
/* A header has the date to the millisecond only. */
#define DATE_SLACK (10 * RT_MS)

enum {
	INTERNAL_SPAN = 1,
	SERVER_SPAN = 2,
	FAILED_STATUS = 2,
};

void rt_otlp_clear(struct rt_otlp_batch *batch)
{
	rt_map_each(group, &batch->groups) {
		rt_buffer_free(&group->resource);
		rt_buffer_free(&group->records);
	}
	rt_dict_free(&batch->groups.dict);
	batch->count = batch->size = 0;
}

void rt_otlp_free(struct rt_otlp *otlp)
{
	rt_spans_free(&otlp->spans);
	for (int signal = 0; signal < RT_OTLP_SIGNALS; signal++)
		rt_otlp_clear(&otlp->batches[signal]);
	rt_dict_free(&otlp->described);
	rt_buffer_free(&otlp->resource);
	rt_buffer_free(&otlp->record);
	rt_buffer_free(&otlp->scratch);
	rt_buffer_free(&otlp->mended);
}

static bool is_described(const struct rt_otlp *otlp, const char *key)
{
	return rt_dict_find(&otlp->described, key, strlen(key)) >= 0;
}

int rt_otlp_describe(struct rt_otlp *otlp, const char *key, const char *text)
{
	if (!is_described(otlp, key))
		rt_otlp_put_text(&otlp->resource, RT_OTLP_OBJECT, key, text);
	return rt_dict_intern(&otlp->described, key, strlen(key)) < 0 || otlp->resource.failed
		       ? -ENOMEM
		       : 0;
}

static void begin_group(struct rt_otlp *otlp, struct rt_otlp_group *group,
			const struct rt_input *input, const struct nt_read_event *event)
{
	const char *host = rt_input_key(input, "ringtrace.Host");
	const char *program = rt_names_process(&input->names, event->thread->pid)
				      ?: rt_input_key(input, "ringtrace.Program");
	const char *stream = rt_input_key(input, "ringtrace.Stream");
	struct rt_buffer *resource = &group->resource;
	Otlp__Group heading = OTLP__GROUP__INIT;
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	char instance[128];

	rt_put(resource, otlp->resource.data, otlp->resource.size);
	if (!is_described(otlp, "service.name"))
		rt_otlp_put_text(resource, RT_OTLP_OBJECT, "service.name",
				 program ?: "unknown_service");
	snprintf(instance, sizeof(instance), "%.100s-%" PRIu64, stream ?: "", event->thread->pid);
	if (stream && !is_described(otlp, "service.instance.id"))
		rt_otlp_put_text(resource, RT_OTLP_OBJECT, "service.instance.id", instance);
	if (host && !is_described(otlp, "host.name"))
		rt_otlp_put_text(resource, RT_OTLP_OBJECT, "host.name", host);
	if (!is_described(otlp, "process.pid"))
		rt_otlp_put_integer(resource, RT_OTLP_OBJECT, "process.pid",
				    (int64_t)event->thread->pid);
	scope.name = rt_protobuf_text(&otlp->mended, event->schema->provider);
	heading.scope = &scope;
	rt_protobuf_put(&group->records, &heading.base);
}

static bool add_record(struct rt_otlp *otlp, struct rt_otlp_batch *batch,
		       const struct rt_input *input, const struct nt_read_event *event)
{
	const char *provider = event->schema->provider;
	uint64_t key[] = { event->thread->pid, rt_hash(provider, strlen(provider), 0) };
	Otlp__Group part = OTLP__GROUP__INIT;
	struct rt_otlp_group *group;
	size_t before;

	group = otlp->record.failed ? NULL : rt_map_put(&batch->groups, key, sizeof(key));
	if (!group)
		return false;
	before = group->resource.size + group->records.size;
	if (!before)
		begin_group(otlp, group, input, event);
	part.record = rt_otlp_bytes(&otlp->record);
	group->records.failed = false;
	rt_protobuf_put(&group->records, &part.base);
	batch->size += group->resource.size + group->records.size - before;
	batch->count += !group->records.failed;
	return !group->records.failed;
}

void rt_otlp_pack(struct rt_otlp_batch *batch, struct rt_buffer *body)
{
	rt_map_each(group, &batch->groups) {
		Otlp__Request request = OTLP__REQUEST__INIT;
		Otlp__Origin origin = OTLP__ORIGIN__INIT;

		origin.resource = rt_otlp_bytes(&group->resource);
		origin.group = rt_otlp_bytes(&group->records);
		request.origin = &origin;
		rt_protobuf_put(body, &request.base);
	}
}

/* Segments must agree, or a span could seem to end before its child. */
static uint64_t date_of(struct rt_otlp *otlp, const struct rt_input *input, int64_t time)
{
	const struct nt_read_header *header = &input->header;
	uint64_t epoch = (uint64_t)rt_input_date(input) - header->start;

	if (epoch - otlp->epoch + DATE_SLACK > 2 * DATE_SLACK)
		otlp->epoch = epoch;
	return otlp->epoch + header->start + time;
}

/* Empty without @digits. */
static ProtobufCBinaryData from_hex(uint64_t id[2], const char *digits)
{
	size_t words = MIN(strlen(digits ?: "") / 16, 2);

	for (size_t i = 0; i < words; i++)
		id[i] = htobe64(strtoull(strndupa(digits + 16 * i, 16), NULL, 16));
	return (ProtobufCBinaryData){ 8 * words, (uint8_t *)id };
}

static void put_thread(struct rt_buffer *out, enum rt_otlp_owner owner,
		       const struct nt_read_thread *thread)
{
	rt_otlp_put_integer(out, owner, "thread.id", (int64_t)thread->tid);
	if (*(thread->name ?: ""))
		rt_otlp_put_text(out, owner, "thread.name", thread->name);
}

static void put_log(struct rt_otlp *otlp, const struct rt_input *input,
		    const struct nt_read_event *event)
{
	static const struct {
		uint32_t number;
		char *name;
	} severities[] = { { 9, "INFO" },  { 21, "FATAL" }, { 17, "ERROR" },
			   { 13, "WARN" }, { 9, "INFO" },   { 5, "DEBUG" } };
	size_t level = MIN(event->schema->level, 5);
	Otlp__Value body = OTLP__VALUE__INIT;
	Otlp__Log log = OTLP__LOG__INIT;
	uint64_t trace_id[2], span_id[2];
	char spare[32];

	log.time_ns = log.seen_ns = date_of(otlp, input, event->time);
	log.severity = severities[level].number;
	log.severity_name = severities[level].name;
	body.kind_case = OTLP__VALUE__KIND_TEXT;
	log.event = body.text =
		rt_protobuf_text(&otlp->mended, rt_event_name(event->schema, spare));
	log.body = &body;
	log.trace_id = from_hex(trace_id, rt_event_label(event, "TraceId"));
	log.span_id = from_hex(span_id, rt_event_label(event, "SpanId"));
	rt_protobuf_put(&otlp->record, &log.base);
	rt_otlp_put_fields(&otlp->record, RT_OTLP_LOG, event, &otlp->scratch);
	put_thread(&otlp->record, RT_OTLP_LOG, event->thread);
}

static void put_span(struct rt_otlp *otlp, const struct rt_input *input, const struct rt_span *span)
{
	uint64_t trace_id[2], id = htobe64(span->id.own);
	uint64_t parent = htobe64(span->remote_parent ?: span->parent.own);
	Otlp__Span out = OTLP__SPAN__INIT;
	/* A plain activity is no parent. */
	bool nested = span->id.root != span->id.own;
	char digits[17];

	out.trace_id = from_hex(trace_id, span->trace_id);
	out.span_id = (ProtobufCBinaryData){ sizeof(id), (uint8_t *)&id };
	if (span->remote_parent || nested)
		out.parent_id = (ProtobufCBinaryData){ sizeof(parent), (uint8_t *)&parent };
	out.name = rt_protobuf_text(&otlp->mended, span->name);
	out.kind = span->remote_parent ? SERVER_SPAN : INTERNAL_SPAN;
	out.start_ns = date_of(otlp, input, span->start);
	out.end_ns = out.start_ns + span->duration;
	rt_protobuf_put(&otlp->record, &out.base);
	if (nested)
		return;
	/* Grafana asks Pyroscope for the samples whose span_id is this. */
	snprintf(digits, sizeof(digits), "%016" PRIx64, span->id.own);
	rt_otlp_put_text(&otlp->record, RT_OTLP_SPAN, "pyroscope.profile.id", digits);
}

static void put_status(struct rt_otlp *otlp, const char *reason)
{
	Otlp__Status status = OTLP__STATUS__INIT;
	Otlp__Span out = OTLP__SPAN__INIT;

	if (!reason)
		return;
	status.code = FAILED_STATUS;
	status.why = rt_protobuf_text(&otlp->mended, reason);
	out.status = &status;
	rt_protobuf_put(&otlp->record, &out.base);
}

/* A start's fields are kept until the span's stop, which has everything else. */
static bool keep_fields(struct rt_otlp *otlp, struct rt_known_span *span,
			const struct nt_read_event *start)
{
	if (otlp->spans.field_bytes > MAX_FIELD_BYTES)
		return true;
	if (strcmp(start->schema->provider, RT_SPAN_PROVIDER) != 0)
		rt_otlp_put_fields(&otlp->record, RT_OTLP_SPAN, start, &otlp->scratch);
	put_thread(&otlp->record, RT_OTLP_SPAN, start->thread);
	return !otlp->record.failed &&
	       rt_spans_keep(&otlp->spans, span, otlp->record.data, otlp->record.size);
}

void rt_otlp_save_spans(const struct rt_otlp *otlp, struct rt_buffer *out, size_t most)
{
	for (uint32_t i = 0; i < otlp->spans.known.count && out->size < most; i++) {
		const struct rt_known_span *known = rt_dict_value(&otlp->spans.known, i);
		const struct rt_activity *id = rt_dict_key(&otlp->spans.known, i, NULL);
		Otlp__RunningSpans list = OTLP__RUNNING_SPANS__INIT;
		Otlp__RunningSpan span = OTLP__RUNNING_SPAN__INIT;

		if (!known->fields)
			continue;
		span.root = id->root;
		span.own = id->own;
		span.fields = (ProtobufCBinaryData){ known->fields->size, known->fields->bytes };
		list.spans = (Otlp__RunningSpan *[]){ &span };
		list.n_spans = 1;
		rt_protobuf_put(out, &list.base);
	}
}

void rt_otlp_load_spans(struct rt_otlp *otlp, const uint8_t *saved, size_t size)
{
	Otlp__RunningSpans *list = otlp__running_spans__unpack(NULL, size, saved);

	for (size_t i = 0; list && i < list->n_spans; i++) {
		const Otlp__RunningSpan *span = list->spans[i];
		struct rt_span start = { .id = { span->root, span->own } };
		struct rt_known_span *known;

		if (span->fields.len && !rt_spans_find(&otlp->spans, start.id) &&
		    (known = rt_spans_expect(&otlp->spans, &start)))
			rt_spans_keep(&otlp->spans, known, span->fields.data, span->fields.len);
	}
	otlp__running_spans__free_unpacked(list, NULL);
}

/* What serves a profile is of no use as a log, and there is much of it. */
static bool serves_profiles(const struct nt_read_schema *schema)
{
	return rt_event_is_machinery(schema) || !strcmp(schema->provider, RT_PROVIDER_PROCESS) ||
	       !strcmp(schema->provider, RT_PROVIDER_ALLOCATIONS);
}

bool rt_otlp_take(struct rt_otlp *otlp, const struct rt_trace *trace,
		  const struct nt_read_event *event)
{
	struct rt_span span;
	struct rt_known_span *known = rt_spans_take(&otlp->spans, event, &span);
	struct rt_otlp_batch *batch = &otlp->batches[known ? RT_OTLP_TRACES : RT_OTLP_LOGS];

	rt_buffer_clear(&otlp->record);
	if (batch->unwanted || serves_profiles(event->schema))
		return true;
	if (known && span.edge == RT_SPAN_START)
		return keep_fields(otlp, known, event);
	if (known) {
		put_span(otlp, trace->input, &span);
		put_status(otlp, rt_event_label(event, RT_SPAN_ERROR));
		if (span.fields)
			rt_put(&otlp->record, span.fields->bytes, span.fields->size);
	} else {
		put_log(otlp, trace->input, event);
	}
	return trace->events <= batch->done || add_record(otlp, batch, trace->input, event);
}
