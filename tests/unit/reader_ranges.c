// SPDX-License-Identifier: MIT
/* A time range gives what the whole trace has in it, whichever blocks are skipped. */
#include "tests/unit/memory_trace.h"
#include "user/base/dict.h"

#define SUITE "reader"
#define EVENTS 600

struct seen {
	uint64_t hash; /* of the events inside the range, and of the naming ones */
	uint64_t told; /* of the loss */
	struct nt_read_status status;
};

static struct rt_buffer random_trace(uint64_t *random)
{
	struct nt_schema plain = { .provider = "Provider", .name = "plain" };
	struct nt_schema naming = { .provider = NT_PROVIDER_SYSTEM, .name = "name", .id = 4 };
	struct memory_trace trace = { 0 };
	struct nt_writer *writer = memory_writer(&trace);
	int schemas[] = { nt_writer_schema(writer, &plain), nt_writer_schema(writer, &naming) };
	int streams[] = { nt_writer_add_stream(writer), nt_writer_add_stream(writer) }, turn = 0;

	for (uint64_t i = 1; i <= EVENTS; i++) {
		uint64_t bits = next_random(random), frame = bits % 3;
		struct nt_event event = { schemas[bits % 61 == 0], .time = TRACE_START + i,
					  .depth = frame > 0,	   .stack = &frame,
					  .size = sizeof(i),	   .payload = &i };

		turn ^= bits % 7 == 0;
		if (bits % 23 == 0)
			nt_writer_lost(writer, streams[bits >> 63], 1 + bits % 5);
		nt_writer_event(writer, streams[turn], &event);
		if (bits % 101 == 0)
			nt_writer_sequence_point(writer, 0);
	}
	nt_writer_close(writer);
	return trace.bytes;
}

/* Leaves the blocks as a writer without tallies has them. */
static void erase_tallies(struct rt_buffer *bytes)
{
	struct rt_cursor in = rt_cursor(bytes->data + 20, bytes->size - 20);

	for (uint32_t header; (header = rt_take_uint(&in, 4)); rt_take(&in, header & 0xffffff))
		if (header >> 24 == NT_BLOCK_EVENT)
			bytes->data[in.at - bytes->data + NT_EVENT_BLOCK_HEADER] = 0;
}

static struct seen *current;

static void tell_loss(void *context, int64_t time, uint64_t count)
{
	require(context && time > 0 && time <= EVENTS);
	current->told += count;
}

static struct seen read_range(const struct rt_buffer *bytes, struct nt_range range, bool by_reader)
{
	struct memory_source memory;
	struct nt_source source = memory_source(&memory, bytes->data, bytes->size);
	const struct nt_read_event *event;
	struct nt_reader *reader;
	struct seen seen = { 0 };

	current = &seen;
	source.lost = tell_loss;
	source.range = by_reader ? &range : NULL;
	reader = nt_reader_open(&source);
	while ((event = nt_reader_next(reader))) {
		bool outside = event->time < range.from || event->time > range.to;

		require(event->outside == (by_reader && outside));
		if (!by_reader && outside && !event->schema->naming)
			continue;
		seen.hash = rt_hash(event->payload, event->size, seen.hash);
		seen.hash = rt_hash(event->stack->frames, 8 * event->stack->depth, seen.hash);
	}
	seen.status = *nt_reader_status(reader);
	nt_reader_close(reader);
	current = NULL;
	require(seen.status.ending == NT_COMPLETE && seen.told == seen.status.lost);
	return seen;
}

TEST(a_range_keeps_names_stacks_and_loss)
{
	for (uint64_t seed = 0; seed < 200; seed++) {
		uint64_t random = seed;
		struct rt_buffer bytes = random_trace(&random);
		int64_t from = (int64_t)(next_random(&random) % EVENTS);
		struct nt_range range = { from, from + (int64_t)(next_random(&random) % 100) };
		struct seen whole = read_range(&bytes, range, false);
		struct seen skipped = read_range(&bytes, range, true), walked;

		erase_tallies(&bytes);
		walked = read_range(&bytes, range, true);
		require(whole.status.lost && skipped.status.skipped > 20 && !walked.status.skipped);
		require(skipped.hash == whole.hash && skipped.status.lost == whole.status.lost);
		require(walked.hash == whole.hash && walked.status.lost == whole.status.lost);
		rt_buffer_free(&bytes);
	}
}

/* Like rows share an entry, which enters the range while another stream has the turn. */
TEST(a_range_may_start_amid_two_streams_of_like_rows)
{
	struct nt_schema plain = { .provider = "Provider", .name = "plain" };
	struct memory_trace trace = { 0 };
	struct nt_writer *writer = memory_writer(&trace);
	int schema = nt_writer_schema(writer, &plain);

	for (uint64_t first = 1; first <= 2; first++) {
		int stream = nt_writer_add_stream(writer);

		for (uint64_t i = first; i <= 20; i += 2)
			nt_writer_event(writer, stream,
					&(struct nt_event){ schema, .time = TRACE_START + i,
							    .size = sizeof(i), .payload = &i });
	}
	nt_writer_close(writer);
	for (int64_t from = 1; from <= 15; from++) {
		struct nt_range range = { from, from + 5 };

		require(read_range(&trace.bytes, range, true).hash ==
			read_range(&trace.bytes, range, false).hash);
	}
	rt_buffer_free(&trace.bytes);
}
