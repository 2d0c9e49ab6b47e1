// SPDX-License-Identifier: MIT
/* The reader on cut and damaged input, and at its limits. */
#include <errno.h>

#include "tests/unit/memory_trace.h"
#include "user/trace/reader/names.h"

#define SUITE "reader"
#define EVENTS 48

struct outcome {
	struct nt_read_status status;
	uint64_t events;
};

/* Event i has time i + 1 and the number i. Two streams take turns, the second lagging. */
static void write_events(struct nt_writer *writer, uint32_t count, bool points)
{
	static const struct nt_field fields[] = { { "number", NT_U32, 0 },
						  { "text", NT_UTF16_STRING, 0 },
						  { "list", NT_ARRAY, NT_U16 } };
	struct nt_schema schema = { "Provider", "event", .fields = fields, .field_count = 3 };
	int streams[] = { nt_writer_add_stream(writer), nt_writer_add_stream(writer) };
	struct nt_event event = { .schema = nt_writer_schema(writer, &schema), .pid = 1 };

	for (uint32_t i = 0; i < count; i++) {
		uint32_t number = (i & ~7u) + i % 4 * 2 + i / 4 % 2;
		uint32_t payload[] = { number, 'x', 1 | 7 << 16 };
		uint64_t stack[] = { number % 3, 100 };

		event.tid = 1 + number % 5;
		event.time = TRACE_START + 1 + number;
		event.stack = stack;
		event.depth = number % 3;
		event.payload = payload;
		event.size = sizeof(payload);
		nt_writer_event(writer, streams[number % 2], &event);
		if (points && i % 16 == 15)
			nt_writer_sequence_point(writer, 0);
	}
}

static struct rt_buffer small_trace(uint32_t count, bool points)
{
	struct memory_trace trace = { 0 };
	struct nt_writer *writer = memory_writer(&trace);

	write_events(writer, count, points);
	nt_writer_close(writer);
	return trace.bytes;
}

/* Requires every event to be one that was written. */
static struct outcome read_all(struct nt_source source)
{
	struct nt_reader *reader = nt_reader_open(&source);
	const struct nt_read_event *event;
	struct outcome outcome = { 0 };
	uint32_t number;

	for (; (event = nt_reader_next(reader)); outcome.events++) {
		memcpy(&number, event->payload, sizeof(number));
		require(event->size == 12 && event->time == number + 1);
		require(event->thread->tid == 1 + number % 5 && event->stack->depth == number % 3);
	}
	outcome.status = *nt_reader_status(reader);
	nt_reader_close(reader);
	return outcome;
}

TEST(cut_at_every_byte)
{
	struct rt_buffer bytes = small_trace(EVENTS, true);
	struct outcome last = { .status.ending = NT_REFUSED };
	struct memory_source memory;

	for (size_t size = 0; size < bytes.size; size++) {
		struct outcome now = read_all(memory_source(&memory, bytes.data, size));

		require(now.status.ending == NT_CUT || now.status.ending == last.status.ending);
		require(now.status.ending == NT_REFUSED || now.status.offset == size);
		require(*now.status.cause && !now.status.lost && !now.status.disordered);
		require(now.events == last.events || now.events == last.events + 1);
		last = now;
	}
	ck_assert_int_eq(last.status.ending, NT_CUT);
	ck_assert_uint_eq(last.events, EVENTS);
	last = read_all(memory_source(&memory, bytes.data, bytes.size));
	ck_assert_int_eq(last.status.ending, NT_COMPLETE);
	rt_buffer_free(&bytes);
}

TEST(cut_trailer_gives_cause_and_loss)
{
	const uint64_t losses[] = { 0, 1, INT32_MAX, 1ull << 31, 8ull * INT32_MAX };
	const char *cause = "a cause that is longer than the 48 bytes that are kept of it";

	for (size_t i = 0; i < sizeof(losses) / sizeof(*losses); i++) {
		struct rt_buffer bytes = small_trace(EVENTS, true);
		uint8_t trailer[NT_MAX_TRAILER];
		struct memory_source memory;
		struct outcome outcome;

		bytes.size -= 4;
		rt_put(&bytes, trailer, nt_cut_trailer(trailer, UINT64_MAX, losses[i], cause));
		outcome = read_all(memory_source(&memory, bytes.data, bytes.size));
		ck_assert_int_eq(outcome.status.ending, NT_CUT);
		ck_assert_uint_eq(strlen(outcome.status.cause), 48);
		ck_assert_mem_eq(outcome.status.cause, cause, 48);
		ck_assert_uint_eq(outcome.status.lost, losses[i]);
		ck_assert_uint_eq(outcome.events, EVENTS);
		rt_buffer_free(&bytes);
	}
}

TEST(a_hole_is_not_an_end)
{
	struct rt_buffer bytes = small_trace(EVENTS, true);
	size_t marker = bytes.size - 4;
	struct memory_source memory;
	struct outcome outcome;

	rt_put_uint(&bytes, 0, 8);
	outcome = read_all(memory_source(&memory, bytes.data, bytes.size));
	ck_assert_int_eq(outcome.status.ending, NT_DAMAGED);
	ck_assert_uint_eq(outcome.status.offset, marker);
	ck_assert_uint_eq(outcome.events, EVENTS);
	rt_buffer_free(&bytes);
}

static void check_nesting(void *context, const struct nt_value *value)
{
	int *depth = context;

	*depth += value->kind == NT_VALUE_LIST || value->kind == NT_VALUE_OBJECT;
	*depth -= value->kind == NT_VALUE_END;
	require(*depth >= 0 && *depth <= NT_READ_MAX_NESTING);
}

static enum nt_ending read_anything(const struct rt_buffer *bytes)
{
	struct memory_source memory;
	struct nt_source source = memory_source(&memory, bytes->data, bytes->size);
	const struct nt_read_event *event;
	struct rt_buffer scratch = { 0 };
	struct nt_read_status status;
	struct nt_reader *reader = nt_reader_open(&source);
	struct rt_names names = { 0 };
	int depth = 0;

	while ((event = nt_reader_next(reader))) {
		nt_read_values(event, &scratch, check_nesting, &depth);
		require(!depth && !rt_names_learn(&names, event));
	}
	status = *nt_reader_status(reader);
	require(status.ending == NT_COMPLETE || *status.cause);
	require(status.offset <= bytes->size);
	nt_reader_close(reader);
	rt_names_free(&names);
	rt_buffer_free(&scratch);
	return status.ending;
}

TEST(seeded_corruption)
{
	struct rt_buffer sound = small_trace(EVENTS, true), bytes = { 0 };
	unsigned endings[NT_REFUSED + 1] = { 0 };

	for (uint64_t seed = 0; seed < 8000; seed++) {
		uint64_t random = seed;

		rt_buffer_clear(&bytes);
		rt_put(&bytes, sound.data, sound.size);
		for (uint64_t left = 1 + seed % 4; left; left--) {
			uint64_t bits = next_random(&random);
			/* Half of it in the schema, and often with a type's code. */
			size_t at = (bits >> 16) % (bits & 1 ? bytes.size : 160);

			bytes.data[at] = (bits >> 8) % (bits & 2 ? 256 : NT_BOOL8 + 1);
		}
		endings[read_anything(&bytes)]++;
	}
	ck_assert_uint_eq(endings[NT_READING], 0);
	for (int ending = NT_COMPLETE; ending <= NT_REFUSED; ending++)
		ck_assert_uint_gt(endings[ending], 0);
	rt_buffer_free(&bytes);
	rt_buffer_free(&sound);
}

/* How much input it takes to get the first event. */
static uint64_t read_ahead(struct nt_source source)
{
	struct nt_reader *reader = nt_reader_open(&source);
	uint64_t bytes;

	ck_assert_ptr_nonnull(nt_reader_next(reader));
	bytes = nt_reader_status(reader)->bytes;
	nt_reader_close(reader);
	return bytes;
}

TEST(events_wait_only_for_a_sequence_point)
{
	struct rt_buffer bytes = small_trace(8000, true);
	struct memory_source memory;

	ck_assert_uint_lt(read_ahead(memory_source(&memory, bytes.data, bytes.size)), 1000);
	rt_buffer_free(&bytes);
}

TEST(a_sorted_row_releases_what_is_older)
{
	struct nt_schema schema = { .provider = "Provider", .name = "sorted" };
	struct memory_trace trace = { 0 };
	struct nt_writer *writer = memory_writer(&trace);
	struct nt_event event = { .schema = nt_writer_schema(writer, &schema), .sorted = true };
	struct memory_source memory;
	size_t size;

	nt_writer_event(writer, nt_writer_add_stream(writer), &event);
	nt_writer_flush(writer);
	size = trace.bytes.size;
	nt_writer_close(writer);
	ck_assert_uint_eq(read_ahead(memory_source(&memory, trace.bytes.data, trace.bytes.size)),
			  size);
	rt_buffer_free(&trace.bytes);
}

TEST(past_the_held_limit_events_go_out_unsorted)
{
	struct rt_buffer bytes = small_trace(8000, false);
	struct memory_source memory;
	struct nt_source source = memory_source(&memory, bytes.data, bytes.size);
	struct outcome outcome;

	source.max_held = 1;
	ck_assert_uint_lt(read_ahead(source), 1000);
	memory.in = rt_cursor(bytes.data, bytes.size);
	outcome = read_all(source);
	ck_assert_int_eq(outcome.status.ending, NT_COMPLETE);
	ck_assert_uint_eq(outcome.events, 8000);
	ck_assert_uint_eq(outcome.status.disordered, 3000);
	rt_buffer_free(&bytes);
}

TEST(past_the_definitions_limit_reading_ends)
{
	struct rt_buffer bytes = small_trace(EVENTS, true);
	struct memory_source memory;
	struct outcome outcome = { 0 };

	/* So that each allocation in turn is the one that fails. */
	for (size_t limit = 1; outcome.status.ending != NT_COMPLETE; limit += 16) {
		struct nt_source source = memory_source(&memory, bytes.data, bytes.size);

		source.max_defined = limit;
		outcome = read_all(source);
		require(outcome.status.ending == NT_COMPLETE
				? limit > 1000
				: !!strstr(outcome.status.cause, "limit"));
	}
	rt_buffer_free(&bytes);
}

static ssize_t read_then_fail(void *context, void *data, size_t size)
{
	return memory_read(context, data, size) ?: -EIO;
}

TEST(a_read_error_is_not_a_cut)
{
	struct rt_buffer bytes = small_trace(EVENTS, true);
	struct memory_source memory;
	struct nt_source source = memory_source(&memory, bytes.data, bytes.size - 4);
	struct outcome outcome;

	source.read = read_then_fail;
	outcome = read_all(source);
	ck_assert_int_eq(outcome.status.ending, NT_DAMAGED);
	ck_assert_str_eq(outcome.status.cause, strerror(EIO));
	ck_assert_uint_eq(outcome.events, EVENTS);
	rt_buffer_free(&bytes);
}

TEST(the_writer_refuses_a_schema_that_is_too_deep_to_read)
{
	struct nt_field fields[NT_READ_MAX_NESTING];
	struct nt_schema schema = { "A", "deep", .fields = fields,
				    .field_count = NT_READ_MAX_NESTING };
	struct memory_trace trace = { 0 };
	struct nt_writer *writer = memory_writer(&trace);

	for (size_t i = 0; i < NT_READ_MAX_NESTING; i++)
		fields[i] = (struct nt_field){ "f", NT_OBJECT, NT_U8 };
	ck_assert_int_gt(nt_writer_schema(writer, &schema), 0);
	fields[NT_READ_MAX_NESTING - 1].type = NT_ARRAY;
	ck_assert_int_eq(nt_writer_schema(writer, &schema), -E2BIG);
	nt_writer_close(writer);
	ck_assert_int_eq(read_anything(&trace.bytes), NT_COMPLETE);
	rt_buffer_free(&trace.bytes);
}
