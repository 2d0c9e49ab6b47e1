// SPDX-License-Identifier: MIT
/* Whatever is written, the reader gives back: every event, in order, and the exact loss. */
#include <stdio.h>
#include <stdlib.h>

#include "nettrace/write/run.h"
#include "tests/unit/memory_trace.h"

#define SUITE "round_trip"
#define MAX_STREAMS 40
#define SCHEMAS 12

/* Payloads and stacks follow from their seeds. */
struct expected {
	uint64_t time, order, payload_seed, stack_seed;
	uint32_t schema, pid, tid, cpu, depth, size, activity;
};

#define TICKETED 100 /* the first activities, whose lists may go by ticket */

struct model {
	uint64_t random;
	struct nt_writer *writer;
	struct memory_trace trace;
	struct rt_buffer events;
	uint64_t count, lost, now, floor, latest;
	uint32_t threads, stream_count;
	int streams[MAX_STREAMS];
	uint64_t times[MAX_STREAMS];
	int schemas[SCHEMAS];
	uint16_t event_ids[SCHEMAS];
	struct nt_labels labels;
	uint64_t tickets[TICKETED];
};

static uint64_t pick(struct model *model, uint64_t below)
{
	return (__uint128_t)next_random(&model->random) * below >> 64;
}

/* Gives whole words, in a buffer that the next call with the same @which reuses. */
static const void *filled(int which, uint64_t seed, size_t size)
{
	static uint64_t words[3][NT_MAX_FRAMES + 1024];

	for (size_t i = 0; i < (size + 7) / 8; i++)
		words[which][i] = next_random(&seed);
	return words[which];
}

static const char *schema_name(uint32_t schema)
{
	static char name[16];

	snprintf(name, sizeof(name), "évent%u", schema);
	return name;
}

/* Only three event ids are asked for, so most conflict. */
static void define_schemas(struct model *model)
{
	for (uint32_t i = 0; i < SCHEMAS; i++) {
		struct nt_schema schema = { "Provider", schema_name(i), .id = i % 3, .level = i % 6,
					    .keywords = 1ull << 5 * i };
		struct nt_schema again = schema;

		model->schemas[i] = nt_writer_schema(model->writer, &schema);
		model->event_ids[i] = schema.id;
		ck_assert_int_gt(model->schemas[i], 0);
		ck_assert_int_eq(nt_writer_schema(model->writer, &again), model->schemas[i]);
		ck_assert_int_eq(again.id, schema.id);
		ck_assert(i >= 3 || schema.id == i);
		for (uint32_t other = 0; other < i; other++)
			ck_assert_int_ne(model->event_ids[other], schema.id);
	}
}

/* Mostly a little behind the clock, so that streams overtake each other and times tie. */
static uint64_t pick_time(struct model *model)
{
	model->now += pick(model, 500) ? pick(model, 40) : pick(model, 1ull << 36);
	return model->now - pick(model, 200);
}

static void expect(struct model *model, size_t stream, struct expected event)
{
	event.time = MAX(event.time, MAX(model->times[stream], model->floor));
	event.order = model->count++;
	event.depth = MIN(event.depth, NT_MAX_FRAMES);
	model->times[stream] = event.time;
	model->latest = MAX(model->latest, event.time);
	rt_put(&model->events, &event, sizeof(event));
}

static void write_run(struct model *model, size_t stream, struct expected event)
{
	struct nt_run run = nt_run_begin(model->writer);

	for (uint64_t left = pick(model, 60); left && nt_run_has_room(&run); left--) {
		event.time = pick_time(model);
		event.payload_seed = next_random(&model->random);
		nt_run_repeat(&run, event.time, filled(0, event.payload_seed, event.size),
			      event.size);
		expect(model, stream, event);
	}
	nt_run_end(model->writer, &run);
}

static struct expected pick_event(struct model *model)
{
	struct expected event = { .time = pick_time(model) };

	event.schema = pick(model, SCHEMAS);
	event.tid = 1 + (pick(model, 2) ? pick(model, model->threads) : 0);
	event.pid = 1 + event.tid % 7;
	event.cpu = pick(model, 4) ? 0 : pick(model, 300);
	event.payload_seed = next_random(&model->random);
	event.size = pick(model, 3000) ? pick(model, 40) : NT_MAX_PAYLOAD - 1 + pick(model, 3);
	event.stack_seed = pick(model, 50);
	event.activity = pick(model, 3) ? 0 : pick(model, pick(model, 2) ? 3000 : TICKETED);
	if (!pick(model, 4))
		event.depth = pick(model, 1000) ? pick(model, 20) : NT_MAX_FRAMES + pick(model, 2);
	return event;
}

static uint64_t ticket_of(struct model *model, size_t activity)
{
	const struct rt_buffer *list = &model->labels.bytes;
	uint64_t *ticket = &model->tickets[activity];

	if (!nt_writer_has_labels(model->writer, *ticket)) {
		uint8_t *at = nt_writer_begin_labels(model->writer, 256);

		*ticket = nt_writer_end_labels(model->writer, mempcpy(at, list->data, list->size));
	}
	return *ticket;
}

static void write_event(struct model *model, size_t stream)
{
	struct expected event = pick_event(model);
	bool sorted = !pick(model, 30), fits = event.size <= NT_MAX_PAYLOAD;
	struct nt_event row = {
		.schema = model->schemas[event.schema],
		.pid = event.pid,
		.tid = event.tid,
		.cpu = event.cpu,
		.time = event.time,
		.sorted = sorted,
		.depth = event.depth,
		.stack = filled(1, event.stack_seed, 8 * event.depth),
		.size = event.size,
		.payload = filled(0, event.payload_seed, event.size),
		.labels = pick(model, 2) || event.activity ? &model->labels : NULL,
	};

	rt_buffer_clear(&model->labels.bytes);
	if (event.activity)
		nt_labels_add(&model->labels, NT_LABEL_ACTIVITY, filled(2, event.activity, 16), 16);
	if (event.activity % 2)
		nt_labels_add(&model->labels, NT_LABEL_SPAN_ID, filled(2, event.activity, 8), 8);
	if (event.activity && event.activity < TICKETED && pick(model, 4)) {
		row.ticket = ticket_of(model, event.activity);
		row.labels = NULL;
	}
	require(nt_writer_event(model->writer, model->streams[stream], &row) == fits);
	model->lost += !fits;
	if (!fits)
		return;
	expect(model, stream, event);
	if (sorted)
		model->floor = model->times[stream];
	if (!pick(model, 20))
		write_run(model, stream, event);
}

static void lose(struct model *model, size_t stream)
{
	uint64_t count = pick(model, 5) ? 1 + pick(model, 1000) : pick(model, 1ull << 34);

	nt_writer_lost(model->writer, model->streams[stream], count);
	model->lost += count;
}

/* Whether a checkpoint adds a sequence point is the writer's choice, so nothing may be older. */
static void mark_time(struct model *model)
{
	if (pick(model, 2)) {
		nt_writer_sequence_point(model->writer, model->now);
		model->floor = MAX(model->floor, MAX(model->now, model->latest));
	} else {
		nt_writer_checkpoint(model->writer, model->now, pick(model, 2));
		model->now += 200;
	}
}

static void replace_stream(struct model *model, size_t stream)
{
	nt_writer_remove_stream(model->writer, model->streams[stream]);
	model->streams[stream] = nt_writer_add_stream(model->writer);
	model->times[stream] = 0;
}

static void write_trace(struct model *model, unsigned steps)
{
	size_t stream = 0;

	model->writer = memory_writer(&model->trace);
	model->now = TRACE_START;
	model->floor = TRACE_START + 1;
	model->stream_count = 1 + pick(model, MAX_STREAMS);
	define_schemas(model);
	for (size_t i = 0; i < model->stream_count; i++)
		model->streams[i] = nt_writer_add_stream(model->writer);
	while (steps--) {
		uint64_t choice = pick(model, 1000);

		if (!pick(model, 6))
			stream = pick(model, model->stream_count);
		if (choice < 10)
			lose(model, stream);
		else if (choice < 14)
			mark_time(model);
		else if (choice < 17)
			replace_stream(model, stream);
		else
			write_event(model, stream);
	}
	if (pick(model, 2))
		lose(model, stream);
	nt_writer_close(model->writer);
}

static int by_time_then_order(const void *left, const void *right)
{
	const struct expected *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

static void check_event(const struct model *model, const struct expected *expected,
			const struct nt_read_event *event)
{
	require(event);
	require(event->time == (int64_t)(expected->time - TRACE_START));
	require(!strcmp(event->schema->name, schema_name(expected->schema)));
	require(event->schema->id == model->event_ids[expected->schema]);
	require(event->schema->level == expected->schema % 6);
	require(event->schema->keywords == 1ull << 5 * expected->schema);
	require(event->thread->pid == expected->pid && event->thread->tid == expected->tid);
	require(event->cpu == expected->cpu);
	require(!event->labels->activity == !expected->activity);
	require(!expected->activity ||
		!memcmp(event->labels->activity, filled(2, expected->activity, 16), 16));
	require(event->labels->count == expected->activity % 2);
	require(event->size == expected->size);
	require(!memcmp(event->payload, filled(0, expected->payload_seed, event->size),
			event->size));
	require(event->stack->depth == expected->depth);
	require(!memcmp(event->stack->frames, filled(1, expected->stack_seed, 8 * expected->depth),
			8 * expected->depth));
}

static void check_seed(uint64_t seed, unsigned steps, uint32_t threads)
{
	struct model model = { .random = seed, .threads = threads };
	const struct nt_read_status *status;
	struct memory_source memory;
	struct nt_source source;
	struct nt_reader *reader;

	write_trace(&model, steps);
	qsort(model.events.data, model.count, sizeof(struct expected), by_time_then_order);
	source = memory_source(&memory, model.trace.bytes.data, model.trace.bytes.size);
	memory.chunk = 1 + pick(&model, 5000);
	reader = nt_reader_open(&source);
	for (uint64_t i = 0; i < model.count; i++)
		check_event(&model, (struct expected *)model.events.data + i,
			    nt_reader_next(reader));
	ck_assert_ptr_null(nt_reader_next(reader));

	status = nt_reader_status(reader);
	ck_assert_msg(status->ending == NT_COMPLETE, "seed %d: %s", (int)seed, status->cause);
	ck_assert_uint_eq(status->lost, model.lost);
	ck_assert_uint_eq(status->disordered, 0);
	ck_assert_uint_eq(model.trace.totals.lost, model.lost);
	ck_assert_uint_eq(model.trace.totals.events, model.count);
	ck_assert_uint_eq(model.trace.totals.bytes, status->bytes);
	nt_reader_close(reader);
	rt_buffer_free(&model.events);
	rt_buffer_free(&model.labels.bytes);
	rt_buffer_free(&model.trace.bytes);
}

TEST(random_traces)
{
	for (uint64_t seed = 1; seed <= 60; seed++)
		check_seed(seed, 4000, 1 + seed % 20);
}

TEST(more_threads_than_the_writer_remembers)
{
	for (uint64_t seed = 1; seed <= 3; seed++)
		check_seed(seed, 60000, 100000);
}

TEST(header)
{
	/* The epoch, a leap day, a year's end, 2100 (no leap year), then any day to 2106. */
	const time_t chosen[] = { 0, 951782400, 1735689599, 4107542399, 4107542400 };
	const struct nt_key keys[] = { { "ProcessId", "7" }, { "ключ", "" } };
	uint64_t random = 1;

	for (size_t i = 0; i < 500; i++) {
		time_t second = i < 5 ? chosen[i] : (time_t)(next_random(&random) >> 32);
		struct nt_header written = {
			12345 + i, { second, 987654321 }, keys, .key_count = 2
		};
		const struct nt_read_header *header;
		struct memory_trace trace = { 0 };
		struct memory_source memory;
		struct nt_writer *writer;
		struct nt_reader *reader;
		struct nt_source source;
		struct tm date;

		require(!nt_writer_open(&writer, &written, memory_output, &trace));
		nt_writer_close(writer);
		source = memory_source(&memory, trace.bytes.data, trace.bytes.size);
		reader = nt_reader_open(&source);
		header = nt_reader_header(reader);
		ck_assert_int_eq(header->start_utc.tv_sec, second);
		ck_assert_int_eq(header->start_utc.tv_nsec, 987000000);
		ck_assert_int_eq(trace.bytes.data[28], gmtime_r(&second, &date)->tm_wday);
		ck_assert_uint_eq(header->start, written.start);
		ck_assert_uint_eq(header->key_count, 2);
		ck_assert_str_eq(header->keys[1].name, "ключ");
		nt_reader_close(reader);
		rt_buffer_free(&trace.bytes);
	}
}
