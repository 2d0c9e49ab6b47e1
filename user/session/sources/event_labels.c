// SPDX-License-Identifier: MIT
#include "user/session/sources/event_labels.h"

#include "bpf/sample.h"
#include "user/session/sources/label_lists.h"

#define STOP_SUFFIX "Stop"
#define IN_PAYLOAD SIZE_MAX

void rt_event_labels_begin_pass(struct rt_event_labels *labels, const struct rt_pass *pass,
				pid_t pid, int64_t offset)
{
	struct rt_sample notice = { .pid = pid, .kind = RT_SAMPLE_OFFSET, .weight = offset };
	const struct ring_span *span = &pass->span;

	labels->profile = pass->profile;
	labels->follows = rt_method_is(pass->profile->method, "perf");
	/* Over all passes, since a span may be far longer than one. */
	if (!labels->origin.ns || span->to.counter < labels->origin.counter)
		labels->origin = span->from;
	if (span->to.counter > labels->origin.counter)
		labels->tick = (double)(span->to.ns - labels->origin.ns) /
			       (double)(span->to.counter - labels->origin.counter);
	if (offset == labels->offset || !*labels->profile->method)
		return;
	labels->offset = offset;
	rt_profile_source_submit(labels->profile, &notice, sizeof(notice));
}

void rt_event_labels_move(struct rt_event_labels *labels, uint32_t pid, uint32_t tid, uint64_t time,
			  rt_id activity)
{
	union {
		struct rt_sample sample;
		char room[sizeof(struct rt_sample) + sizeof(activity)];
	} move = { { .time = time,
		     .pid = pid,
		     .tid = tid,
		     .kind = RT_SAMPLE_MOVE,
		     .activity_words = RT_ACTIVITY_WORDS } };

	labels->moved = true;
	memcpy(move.room + sizeof(move.sample), &activity, sizeof(activity));
	rt_profile_source_submit(labels->profile, &move.sample, sizeof(move));
}

void rt_event_labels_end(struct rt_event_labels *labels, pid_t pid, uint64_t time)
{
	if (labels->moved)
		rt_event_labels_move(labels, pid, 0, time, (rt_id){ 0 });
}

void rt_event_labels_define(struct rt_event_labels *labels, uint32_t id,
			    const struct nt_schema *schema)
{
	size_t length = strlen(schema->name), suffix = strlen(STOP_SUFFIX), *place;

	if (schema->opcode != NT_OPCODE_STOP || length < suffix)
		return;
	place = rt_map_put(&labels->spans, &id, sizeof(id));
	if (!place)
		return;
	*place = strcmp(schema->provider, RT_SPAN_PROVIDER) ? labels->names.size : IN_PAYLOAD;
	rt_put(&labels->names, schema->name, length - suffix);
	rt_put(&labels->names, "", 1);
}

static bool take_switch(struct rt_event_labels *labels, struct nt_event *event)
{
	const rt_id *activity = take_bytes(event, sizeof(*activity));

	if (activity && labels->follows)
		rt_event_labels_move(labels, event->pid, event->tid, event->time, *activity);
	return activity;
}

/* Its label list has the reason too, so it is not kept among the recent ones. */
static bool take_failure(struct nt_writer *writer, const struct rt_record_labels *taken,
			 struct nt_event *event)
{
	struct {
		char key_size, key[sizeof(RT_SPAN_ERROR) - 1];
		char reason_size, reason[RINGTRACE_MAX_SPAN_NAME];
	} label = { sizeof(label.key), RT_SPAN_ERROR, 0, "" };
	size_t length = strnlen(event->payload, MIN(event->size, sizeof(label.reason)));
	uint8_t *list, *at, *last;

	label.reason_size = (char)length;
	memcpy(label.reason, event->payload, length);
	if (!take_bytes(event, length + 1) || !taken->span_id ||
	    !(list = nt_writer_begin_labels(writer, LIST_ROOM)))
		return false;
	at = put_label(list, &last, NT_LABEL_TEXT, &label,
		       sizeof(label) - sizeof(label.reason) + length);
	event->ticket = nt_writer_end_labels(writer, encode(at, taken));
	return true;
}

bool rt_event_labels_take(struct rt_event_labels *labels, struct nt_writer *writer, uint32_t flags,
			  struct nt_event *event)
{
	struct rt_record_labels taken;

	if (flags & RT_TID_STOP && flags & RT_TID_FAILED)
		return take_ids(labels, &taken, flags, event) &&
		       take_failure(writer, &taken, event) && convert_duration(labels, event);
	return flags & RT_TID_SWITCH ? take_switch(labels, event)
				     : take_labels(labels, writer, flags, event);
}

const char *rt_event_labels_span(struct rt_event_labels *labels, uint32_t schema)
{
	const size_t *place = rt_map_find(&labels->spans, &schema, sizeof(schema));

	if (!place || labels->names.failed)
		return NULL;
	labels->stop[labels->stop_size] = '\0';
	return *place == IN_PAYLOAD ? labels->stop + sizeof(labels->duration)
				    : (char *)labels->names.data + *place;
}

void rt_event_labels_free(struct rt_event_labels *labels)
{
	free(labels->recent);
	rt_dict_free(&labels->spans.dict);
	rt_buffer_free(&labels->names);
}
