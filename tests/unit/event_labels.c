// SPDX-License-Identifier: MIT
#define SUITE "event_labels"

#include "user/session/sources/event_labels.h"
#include "tests/unit/suite.h"

/* Labels that are all zeros need no writer. */
TEST(a_record_that_is_shorter_than_its_flags_say_is_refused)
{
	static const uint8_t bytes[1024];
	const struct {
		uint32_t flags, size;
	} least[] = { { RT_TID_ACTIVITY, RT_ACTIVITY_LABELS },
		      { RT_TID_RELATED, sizeof(struct rt_record_labels) },
		      { RT_TID_START, sizeof(struct rt_span_labels) },
		      { RT_TID_STOP | RT_TID_REMOTE, sizeof(struct rt_span_labels) + 8 },
		      { RT_TID_START | RT_TID_ROOT, sizeof(rt_id) },
		      { RT_TID_STOP | RT_TID_ROOT, sizeof(rt_id) + 8 },
		      { RT_TID_SWITCH, sizeof(rt_id) } };
	struct rt_event_labels labels = { 0 };
	struct nt_event event;

	for (size_t i = 0; i < sizeof(least) / sizeof(*least); i++) {
		for (uint32_t size = 0; size <= least[i].size; size++) {
			event = (struct nt_event){ .payload = bytes, .size = size };
			ck_assert(rt_event_labels_take(&labels, NULL, least[i].flags, &event) ==
				  (size == least[i].size));
		}
	}
	event = (struct nt_event){ .payload = bytes, .size = sizeof(bytes) };
	ck_assert(!rt_event_labels_take(&labels, NULL, RT_TID_STOP, &event));
	rt_event_labels_free(&labels);
}

static const char *stop(struct rt_event_labels *labels, uint32_t schema, uint64_t stamps)
{
	struct {
		struct rt_span_labels labels;
		uint64_t stamps;
		char unended_name[8];
	} record = { .stamps = stamps, .unended_name = "GET /abc" };
	struct nt_event event = { .schema = schema, .payload = &record, .size = sizeof(record) };

	ck_assert(rt_event_labels_take(labels, NULL, RT_TID_STOP, &event));
	return rt_event_labels_span(labels, schema);
}

TEST(a_stop_tells_its_name_and_duration)
{
	struct rt_event_labels labels = { .tick = 0.5 };
	struct nt_schema declared = { "Shop", "requestStop", .opcode = NT_OPCODE_STOP },
			 named = { RT_SPAN_PROVIDER, "SpanStop", .opcode = NT_OPCODE_STOP };

	rt_event_labels_define(&labels, 1, &named);
	rt_event_labels_define(&labels, 2, &declared);
	ck_assert_str_eq(stop(&labels, 2, 1000), "request");
	ck_assert_uint_eq(labels.duration, 500);
	ck_assert_str_eq(stop(&labels, 1, 1000 | RING_STAMP_NS), "GET /abc");
	ck_assert_uint_eq(labels.duration, 1000);
	ck_assert_ptr_null(stop(&labels, 3, 0));
	rt_event_labels_free(&labels);
}
