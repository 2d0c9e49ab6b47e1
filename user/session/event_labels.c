// SPDX-License-Identifier: MIT
#include "user/session/event_labels.h"

#include <string.h>
#include <sys/param.h>

#include "bpf/sample.h"

#define STOP_SUFFIX "Stop"
#define REMOTE_PARENT "ParentSpanId"
#define IN_PAYLOAD SIZE_MAX

/* Over all passes, since a span may be far longer than one. */
static void measure_tick(struct rt_event_labels *labels, const struct ring_span *span)
{
	if (!labels->origin.ns || span->to.counter < labels->origin.counter)
		labels->origin = span->from;
	if (span->to.counter > labels->origin.counter)
		labels->tick = (double)(span->to.ns - labels->origin.ns) /
			       (double)(span->to.counter - labels->origin.counter);
}

void rt_event_labels_begin_pass(struct rt_event_labels *labels, struct rt_profile_source *profile,
				const struct ring_span *span)
{
	labels->profile = profile;
	labels->follows = rt_method_is(profile->method, "perf");
	measure_tick(labels, span);
}

void rt_event_labels_locate(struct rt_event_labels *labels, pid_t pid, int64_t offset)
{
	struct rt_sample notice = { .pid = pid, .kind = RT_SAMPLE_OFFSET, .weight = offset };

	if (offset == labels->offset || !*labels->profile->method)
		return;
	labels->offset = offset;
	rt_profile_source_submit(labels->profile, &notice, sizeof(notice));
}

static void tell_move(struct rt_event_labels *labels, const struct nt_event *event, rt_id activity)
{
	union {
		struct rt_sample sample;
		char room[sizeof(struct rt_sample) + sizeof(activity)];
	} move = { { .time = event->time,
		     .pid = event->pid,
		     .tid = event->tid,
		     .kind = RT_SAMPLE_MOVE,
		     .activity_words = RT_ACTIVITY_WORDS } };

	memcpy(move.room + sizeof(move.sample), &activity, sizeof(activity));
	rt_profile_source_submit(labels->profile, &move.sample, sizeof(move));
}

void rt_event_labels_end(struct rt_event_labels *labels, pid_t pid, uint64_t time)
{
	if (labels->follows && labels->list.bytes.size)
		tell_move(labels, &(struct nt_event){ .pid = pid, .time = time }, (rt_id){ 0 });
}

void rt_event_labels_define(struct rt_event_labels *labels, uint32_t id,
			    const struct nt_schema *schema)
{
	size_t length = strlen(schema->name), suffix = strlen(STOP_SUFFIX);
	int index;

	if (schema->opcode != NT_OPCODE_STOP || length < suffix)
		return;
	labels->spans.value_size = sizeof(size_t);
	index = nt_table_intern(&labels->spans, &id, sizeof(id));
	if (index < 0)
		return;
	*(size_t *)nt_table_value(&labels->spans, index) =
		strcmp(schema->provider, RT_SPAN_PROVIDER) ? labels->names.size : IN_PAYLOAD;
	nt_put(&labels->names, schema->name, length - suffix);
	nt_put(&labels->names, "", 1);
}

static void add_remote_parent(struct nt_labels *list, uint64_t id)
{
	struct {
		char key_size, key[sizeof(REMOTE_PARENT) - 1], value_size, value[16];
	} label = { sizeof(label.key), REMOTE_PARENT, sizeof(label.value), "" };

	for (size_t i = sizeof(label.value); i--; id >>= 4)
		label.value[i] = "0123456789abcdef"[id & 0xf];
	nt_labels_add(list, NT_LABEL_TEXT, &label, sizeof(label));
}

static void add_id(struct nt_labels *list, enum nt_label_kind kind, const rt_id *id)
{
	if (rt_id_is_set(*id))
		nt_labels_add(list, kind, id, sizeof(*id));
}

static void encode(struct nt_labels *list, const struct rt_record_labels *from)
{
	nt_buffer_clear(&list->bytes);
	add_id(list, NT_LABEL_ACTIVITY, &from->activity);
	add_id(list, NT_LABEL_RELATED, &from->related);
	add_id(list, NT_LABEL_TRACE_ID, &from->trace_id);
	if (from->span_id)
		nt_labels_add(list, NT_LABEL_SPAN_ID, &from->span_id, sizeof(from->span_id));
	if (from->remote_parent)
		add_remote_parent(list, from->remote_parent);
}

/* In a copy of the payload, as the ring is the writers'. */
static bool convert_duration(struct rt_event_labels *labels, struct nt_event *event)
{
	uint64_t stamps;
	double ns;

	nt_buffer_clear(&labels->stop);
	nt_put(&labels->stop, event->payload, event->size);
	nt_put(&labels->stop, "", 1);
	if (event->size < sizeof(stamps) || labels->stop.failed)
		return false;
	memcpy(&stamps, labels->stop.data, sizeof(stamps));
	ns = (double)stamps * labels->tick;
	labels->duration =
		stamps & RING_STAMP_NS ? stamps - RING_STAMP_NS : (uint64_t)MIN(ns, 0x1p62);
	event->payload = memcpy(labels->stop.data, &labels->duration, sizeof(labels->duration));
	return true;
}

bool rt_event_labels_take(struct rt_event_labels *labels, uint32_t flags, struct nt_event *event)
{
	struct rt_record_labels taken = { 0 };
	size_t size = flags & RT_TID_RELATED	? sizeof(taken)
		      : flags & RT_TID_ACTIVITY ? RT_ACTIVITY_LABELS
						: sizeof(taken.activity);

	if (event->size < size)
		return false;
	memcpy(&taken, event->payload, size);
	event->payload = (const uint8_t *)event->payload + size;
	event->size -= size;
	if (labels->follows && flags & (RT_TID_START | RT_TID_STOP | RT_TID_SWITCH))
		tell_move(labels, event, flags & RT_TID_STOP ? taken.related : taken.activity);
	if (flags & RT_TID_SWITCH)
		return true;
	if (labels->list.bytes.failed || memcmp(&taken, &labels->last, sizeof(taken)) != 0)
		encode(&labels->list, &taken);
	labels->last = taken;
	event->labels = &labels->list;
	return !(flags & RT_TID_STOP) || convert_duration(labels, event);
}

const char *rt_event_labels_span(struct rt_event_labels *labels, const struct nt_event *stop)
{
	int index = nt_table_find(&labels->spans, &stop->schema, sizeof(stop->schema));
	size_t place;

	if (index < 0 || labels->names.failed)
		return NULL;
	place = *(size_t *)nt_table_value(&labels->spans, index);
	return place == IN_PAYLOAD ? (char *)labels->stop.data + sizeof(labels->duration)
				   : (char *)labels->names.data + place;
}

void rt_event_labels_free(struct rt_event_labels *labels)
{
	nt_buffer_free(&labels->list.bytes);
	nt_buffer_free(&labels->stop);
	nt_table_free(&labels->spans);
	nt_buffer_free(&labels->names);
}
