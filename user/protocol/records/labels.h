/* SPDX-License-Identifier: MIT */
/* What an event's record says of activities. It follows the stack, and the payload follows it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "ring/layout.h"

#define RT_SPAN_PROVIDER "Ringtrace-Spans" /* of spans whose name is in a field */
#define RT_SPAN_ERROR "Error"		   /* the label of a failed span's stop */

/* Flags in a record's thread id, beside RT_TID_STACK. */
#define RT_TID_ACTIVITY \
	(1u << 28)		  /* it has RT_ACTIVITY_LABELS bytes of a struct rt_record_labels */
#define RT_TID_RELATED (1u << 27) /* it has all of one */
/* These two have a struct rt_span_labels. After a start the thread is in the span. */
#define RT_TID_START (1u << 26)
/* After a stop it is in the parent. The payload starts with the difference of two stamps. */
#define RT_TID_STOP (1u << 25)
#define RT_TID_REMOTE (1u << 24) /* with either: the parent is in another process */
/* With a stop: the span failed, and the reason follows the labels, up to a NUL. */
#define RT_TID_FAILED RT_TID_RELATED
/* With either: the span began its trace, and has only the trace id, for rt_root_labels(). */
#define RT_TID_ROOT RT_TID_ACTIVITY
/* No event, whatever its schema: the thread is now in the activity, which is all that it holds. */
#define RT_TID_SWITCH RING_TID_NO_EVENT
#define RT_TID_FLAGS (~0u << 22)

/* 16 bytes that move in one instruction, so that no sample sees half of them. */
typedef uint64_t rt_id __attribute__((vector_size(16), aligned(1), may_alias));

#define RT_ID(object) (*(rt_id *)&(object))

static inline int rt_id_is_set(rt_id id)
{
	return (id[0] | id[1]) != 0;
}

/* What is zero is not there. */
struct rt_record_labels {
	rt_id activity, trace_id;
	uint64_t span_id, remote_parent;
	rt_id related;
};

#define RT_ACTIVITY_LABELS offsetof(struct rt_record_labels, remote_parent)

struct rt_span_labels {
	rt_id activity; /* ends with the span id */
	rt_id trace_id;
	rt_id parent; /* its activity; a remote one has only the second half */
};

static inline struct rt_span_labels rt_root_labels(rt_id trace_id)
{
	return (struct rt_span_labels){ { trace_id[1], trace_id[1] }, trace_id, { 0 } };
}
