// SPDX-License-Identifier: MIT
/* An atomic ring's records are written one by one. Those of an rseq ring must come out the same. */
#define SUITE "runs"

#include <stdlib.h>

#include "tests/unit/memory_trace.h"
#include "user/base/utf16.h"
#include "user/session/sources/ring_source.h"
#include "user/session/sources/transcode.h"

#define RECORDS 20000
#define FIELDS(...) ((const struct ringtrace_field[]){ __VA_ARGS__, { 0 } })

enum schema {
	SMALL = 1,
	LARGE,
	TEXT,
	START,
	STOP,
	UNKNOWN
};

struct maker {
	struct ring ring;
	uint64_t random, time;
	uint32_t tid, count;
};

static uint64_t pick(struct maker *maker, uint64_t count)
{
	return next_random(&maker->random) % count;
}

static void declare(struct ring_set *set, enum schema id, unsigned flags,
		    const struct ringtrace_field *fields)
{
	struct ringtrace_declaration declaration = {
		.provider = &(struct ringtrace_provider){ .name = "A" },
		.name = "aStop",
		.id = id,
		.level = RINGTRACE_INFO | flags,
		.fields = fields,
	};
	struct rt_buffer packed = { 0 };

	rt_schema_pack(&packed, &declaration);
	ck_assert(ring_set_add_schema(set, packed.data, packed.size));
	rt_buffer_free(&packed);
}

/* One in a hundred is too short, and a few are stamped before the record that they follow. */
static void put(struct maker *maker, enum schema schema, uint32_t flags, const void *labels,
		size_t labels_size, const void *payload, size_t size)
{
	struct ring_record *record = ring_record_at(&maker->ring, maker->ring.control->head);

	memcpy(mempcpy(record->payload, labels, labels_size), payload, size);
	size += labels_size - !pick(maker, 100);
	maker->time += pick(maker, 8) ? pick(maker, 200) : pick(maker, 40000);
	record->tag = ring_tag(maker->tid | flags, size) | schema;
	record->stamp = RING_STAMP_NS | (maker->time - (pick(maker, 50) ? 0 : 300));
	maker->ring.control->head += ring_record_length(size);
	maker->count++;
}

static void put_event(struct maker *maker, enum schema schema, const struct rt_span_labels *in)
{
	static const char *const texts[] = { "", "1234567", "12345678", "twelve bytes, then Zoë" };
	struct rt_record_labels labels = { in->activity, in->trace_id, .span_id = in->activity[1] };
	uint64_t words[4] = { next_random(&maker->random), 2, 3, 4 };
	const char *text = texts[pick(maker, 4)];

	put(maker, schema, labels.span_id ? RT_TID_ACTIVITY : 0, &labels,
	    labels.span_id ? RT_ACTIVITY_LABELS : 0, schema == TEXT ? (void *)text : words,
	    schema == TEXT    ? strlen(text) + 1
	    : schema == LARGE ? 24
			      : 8);
}

static void put_some(struct maker *maker, const struct rt_span_labels *in, int depth);

static void put_span(struct maker *maker, const struct rt_span_labels *in, int depth, bool leaf)
{
	rt_id id = { next_random(&maker->random), next_random(&maker->random) };
	struct rt_span_labels span =
		depth ? (struct rt_span_labels){ id, in->trace_id, in->activity }
		      : rt_root_labels(id);
	const void *labels = depth ? (void *)&span : &id;
	size_t size = depth ? sizeof(span) : sizeof(id);
	uint32_t root = depth ? 0 : RT_TID_ROOT;

	put(maker, START, RT_TID_START | root, labels, size, &id, 8);
	if (!leaf)
		put_some(maker, &span, depth + 1);
	/* Now and then it is another span that stops. */
	span.activity[1] += !pick(maker, 40);
	id[1] += !pick(maker, 40);
	put(maker, STOP, RT_TID_STOP | root, labels, size,
	    &(uint64_t){ RING_STAMP_NS | pick(maker, 1000) }, 8);
}

static void put_some(struct maker *maker, const struct rt_span_labels *in, int depth)
{
	uint64_t kind = pick(maker, depth < 2 ? 7 : 5);

	if (!pick(maker, 10))
		maker->tid = 1 + pick(maker, 3);
	for (uint64_t left = 1 + pick(maker, kind == 6 ? 2 : 20); left--;)
		if (kind < 3)
			put_event(maker, SMALL + kind, in);
		else if (kind == 3)
			put_event(maker, pick(maker, 10) ? SMALL + pick(maker, 3) : UNKNOWN, in);
		else
			put_span(maker, in, depth, kind < 6);
}

static void drain(struct ring_set *set, struct memory_trace *trace)
{
	struct rt_ring_source *source = rt_ring_source_new(set, 1);
	struct rt_profile_source nobody = { .cannot_name = true };
	struct rt_pass pass = {
		memory_writer(trace),
		&nobody,
		.span = { .from.ns = TRACE_START,
			  .to.ns = 10 * RT_SECOND,
			  .lines[1] = { RING_STAMP_NS | TRACE_START, RT_SECOND, TRACE_START,
					1ull << RING_SLOPE_BITS } },
	};

	source->ended = true;
	rt_ring_source_drain(source, &pass);
	rt_ring_source_free(source);
	nt_writer_close(pass.writer);
}

/* Puts all that a reader sees into @seen. */
static void write_and_read(uint64_t seed, bool atomic, struct rt_buffer *seen)
{
	struct ring_shape shape = { 1, 4 << 20, RING_MIN_SIZE, 0 };
	struct maker maker = { .random = seed, .time = 2 * TRACE_START, .tid = 1 };
	struct memory_trace trace = { 0 };
	struct memory_source memory;
	struct nt_reader *reader;
	struct nt_source source;
	struct ring_set set;

	ck_assert_int_eq(ring_set_create(&set, &shape, -1), 0);
	set.header->atomic = atomic;
	declare(&set, SMALL, 0, FIELDS({ "n", RINGTRACE_TYPE_U64 }));
	declare(&set, LARGE, 0, FIELDS({ "n", RINGTRACE_TYPE_U64 }, { "g", RINGTRACE_TYPE_GUID }));
	declare(&set, TEXT, 0, FIELDS({ "s", RINGTRACE_TYPE_STR }));
	declare(&set, START, RINGTRACE_START, FIELDS({ "n", RINGTRACE_TYPE_U64 }));
	declare(&set, STOP, RINGTRACE_STOP, FIELDS({ "ns", RINGTRACE_TYPE_U64 }));
	for (maker.ring = ring_set_ring(&set, 0); maker.count < RECORDS;)
		put_some(&maker, &(struct rt_span_labels){ 0 }, 0);
	drain(&set, &trace);

	source = memory_source(&memory, trace.bytes.data, trace.bytes.size);
	reader = nt_reader_open(&source);
	for (const struct nt_read_event *event; (event = nt_reader_next(reader));) {
		const struct nt_read_labels *labels = event->labels;

		rt_put(seen,
		       (uint64_t[]){ event->time, event->schema->id, event->thread->tid,
				     labels->count },
		       4 * sizeof(uint64_t));
		rt_put(seen, labels->activity, labels->activity ? 16 : 0);
		rt_put(seen, labels->related, labels->related ? 16 : 0);
		rt_put(seen, event->payload, event->size);
	}
	ck_assert_int_eq(nt_reader_status(reader)->ending, NT_COMPLETE);
	ck_assert_uint_eq(nt_reader_status(reader)->lost, trace.totals.lost);
	ck_assert_uint_eq(trace.totals.events + trace.totals.lost, maker.count);
	ck_assert_uint_lt(trace.totals.lost, maker.count / 10);
	nt_reader_close(reader);
	rt_buffer_free(&trace.bytes);
	ring_set_unmap(&set);
}

TEST(runs_give_what_single_records_give)
{
	for (uint64_t seed = 1; seed <= 10; seed++) {
		struct rt_buffer single = { 0 }, runs = { 0 };

		write_and_read(seed, true, &single);
		write_and_read(seed, false, &runs);
		ck_assert_uint_eq(runs.size, single.size);
		ck_assert(runs.data && single.data && !memcmp(runs.data, single.data, single.size));
		rt_buffer_free(&single);
		rt_buffer_free(&runs);
	}
}

TEST(text_of_any_length_is_widened_as_by_the_general_converter)
{
	static uint8_t out[RT_TRANSCODED_ROOM];
	struct rt_layout layout = { 0 };
	uint64_t random = 1;

	rt_layout_add(&layout, RINGTRACE_TYPE_STR);
	rt_layout_add(&layout, RINGTRACE_TYPE_U8);
	for (int round = 0; round < 20000; round++) {
		size_t length = round % 40, size;
		uint8_t in[64] = { 0 }, expected[128];

		for (size_t i = 0; i < length; i++)
			in[i] = 1 + next_random(&random) % (next_random(&random) % 20 ? 127 : 255);
		in[length + 1] = round;
		size = rt_utf16_from_utf8(expected, in, length) - expected;
		expected[size++] = round;
		require(rt_transcode(&layout, in, length + 2, out) == (long)size);
		require(!memcmp(out, expected, size));
		require(rt_transcode(&layout, in, length, out) < 0);
		require(rt_transcode(&layout, in, length + 1, out) < 0);
		require(rt_transcode(&layout, in, length + 3, out) < 0);
	}
}
