/* SPDX-License-Identifier: MIT */
/* What an event's record says of activities. It follows the stack, and the payload follows it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define RT_SPAN_PROVIDER "Ringtrace-Spans"

/* Flags in a record's thread id, beside RT_TID_STACK. */
#define RT_TID_ACTIVITY (1u << 28) /* it has the first RT_ACTIVITY_LABELS bytes of the labels */
#define RT_TID_RELATED (1u << 27)  /* it has them all */
#define RT_TID_START (1u << 26)	   /* of a span: the thread is now in the activity */
/* Of a span: the thread is now in the related one. The payload starts with a stamps' difference. */
#define RT_TID_STOP (1u << 25)
/* No event, whatever its schema: the thread is now in the activity, which is all that it holds. */
#define RT_TID_SWITCH (1u << 24)
#define RT_TID_FLAGS (~0u << 24)

/* 16 bytes that move in one instruction, so that no sample sees half of them. */
typedef uint64_t rt_id __attribute__((vector_size(16), aligned(1), may_alias));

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
