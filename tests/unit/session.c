// SPDX-License-Identifier: MIT
/* Whole sessions, with a source that the engine has never heard of. */
#define SUITE "session"

#include "user/session/session.h"

#include <errno.h>

#include "tests/unit/written.h"
#include "user/session/sources/source.h"

#define ROWS_PER_PASS 1000

struct counter {
	struct rt_row_source source;
	int refusal, stream;
	uint64_t wanted, written, reached;
	unsigned lag;	    /* drains in which it falls short */
	uint64_t slow_span; /* ns, to tell of once */
	unsigned boundaries, closed;
	bool cut_while_lagging;
};

static int open_counter(struct rt_row_source *source, const struct rt_pass *pass)
{
	static const struct nt_key keys[] = { { "Test.Key", "value" }, { 0 } };
	struct counter *counter = (struct counter *)source;

	source->keys = keys;
	counter->stream = nt_writer_add_stream(pass->writer);
	return counter->refusal;
}

/* Loses one row in each pass that has any. */
static uint64_t drain_counter(struct rt_row_source *source, struct rt_pass *pass)
{
	struct counter *counter = (struct counter *)source;
	uint64_t rows = MIN(counter->wanted - counter->written, ROWS_PER_PASS);

	for (uint64_t i = 0; i < rows; i++)
		write_number(pass->writer, counter->stream, counter->written + i, pass->span.to.ns);
	nt_writer_lost(pass->writer, counter->stream, rows > 0);
	rt_atomic_store(&counter->written, counter->written + rows, RELEASE);
	rt_atomic_store(&counter->reached, pass->span.to.ns, RELAXED);
	if (rows)
		pass->period = 0;
	if (counter->slow_span && pass->on_span)
		pass->on_span(pass->flight, "request", counter->slow_span);
	counter->slow_span = 0;
	if (!counter->lag || !--counter->lag)
		return pass->reached;
	pass->relied_on = pass->span.to.ns;
	return pass->span.from.ns;
}

static void note_boundary(struct rt_row_source *source, struct rt_pass *pass, uint64_t time)
{
	struct counter *counter = (struct counter *)source;

	counter->boundaries += !nt_writer_at_boundary(pass->writer) && time <= pass->span.to.ns;
	counter->cut_while_lagging |= counter->lag && counter->written;
}

static void close_counter(struct rt_row_source *source)
{
	((struct counter *)source)->closed++;
}

static const struct rt_row_source_ops ops = { .open = open_counter,
					      .drain = drain_counter,
					      .boundary = note_boundary,
					      .close = close_counter };

/* Records until @counter has written all. Returns the error of the start or the stop. */
static int record(struct counter *counter, struct ringtrace_options options,
		  struct rt_session_status *status)
{
	/* With no samples, command or rings, the trace has the counter's rows alone. */
	struct rt_session_config config = { options, .sources = &counter->source,
					    .scope = RT_SCOPE_ALL, .has_attached = true };
	struct rt_session *session;
	int err;

	counter->source.ops = &ops;
	config.options.output = "t.nettrace";
	err = rt_session_start(&session, &config);
	if (err)
		return err;
	while (rt_atomic_load(&counter->written, ACQUIRE) < counter->wanted)
		usleep(1000);
	return rt_session_stop(session, status);
}

TEST(a_source_brings_its_schemas_rows_loss_and_keys)
{
	struct counter counter = { .wanted = 2500 };
	struct rt_session_status status;
	struct reading reading;
	char header[1024];

	enter_empty_folder();
	ck_assert_int_eq(record(&counter, (struct ringtrace_options){ 0 }, &status), 0);
	ck_assert(memmem(header, rt_read_file("t.nettrace", header, sizeof(header)),
			 "\10Test.Key\5value", 15));
	reading = take_trace("t.nettrace");
	ck_assert(reading.events == 2500 && reading.lost == 3 && reading.ending == NT_COMPLETE);
	ck_assert(status.stats.events == 2500 && status.stats.lost == 3 && counter.closed == 1);
	leave_empty_folder();
}

static void stay_behind(struct rt_row_source *source, struct rt_pass *pass)
{
	(void)source;
	usleep(1000);
	pass->shortened =
		!pass->last &&
		ring_span_shorten(&pass->span, (pass->span.from.ns + pass->span.to.ns) / 2);
	pass->period = 0;
}

TEST(a_flush_ends_though_no_pass_comes_up_to_now)
{
	static const struct rt_row_source_ops behind = { .open = open_counter,
							 .prepare = stay_behind,
							 .drain = drain_counter };
	struct counter counter = { .source.ops = &behind };
	struct rt_session_config config = { .options.output = "t.nettrace",
					    .sources = &counter.source,
					    .scope = RT_SCOPE_ALL,
					    .has_attached = true,
					    .progress = &(uint32_t){ 0 } };
	struct rt_session_status status;
	struct rt_session *session;
	uint64_t asked;

	enter_empty_folder();
	ck_assert_int_eq(rt_session_start(&session, &config), 0);
	asked = rt_now();
	rt_session_flush(session);
	while (!rt_session_flushed(session))
		usleep(1000);
	ck_assert_uint_ge(rt_atomic_load(&counter.reached, RELAXED), asked);
	ck_assert_int_eq(rt_session_stop(session, &status), 0);
	take_trace("t.nettrace");
	leave_empty_folder();
}

TEST(a_source_that_refuses_leaves_no_trace)
{
	struct counter counter = { .refusal = -EPERM };
	struct rt_session_status status;

	enter_empty_folder();
	ck_assert_int_eq(record(&counter, (struct ringtrace_options){ 0 }, &status), -EPERM);
	ck_assert_uint_eq(counter.closed, 1);
	leave_empty_folder();
}

/* Returns how many there were. */
static unsigned take_segments(uint64_t events)
{
	uint64_t seen = 0, counted = 0;
	unsigned number = 0;

	while (seen < events) {
		struct reading reading;
		char path[32];

		snprintf(path, sizeof(path), "t.%04u.nettrace", ++number);
		reading = take_trace(path);
		ck_assert(reading.first == seen && reading.before == counted);
		ck_assert(reading.segment == number && reading.ending == NT_COMPLETE);
		seen += reading.events;
		counted += reading.events + reading.lost;
	}
	return number;
}

TEST(a_source_hears_of_each_boundary)
{
	struct counter counter = { .wanted = 20000 };
	struct rt_session_status status;

	enter_empty_folder();
	ck_assert_int_eq(
		record(&counter, (struct ringtrace_options){ .rotate_bytes = 32 << 10 }, &status),
		0);
	ck_assert_uint_gt(counter.boundaries, 3);
	ck_assert_uint_eq(take_segments(counter.wanted), counter.boundaries);
	leave_empty_folder();
}

TEST(a_full_segment_waits_for_a_source_that_lags)
{
	struct counter counter = { .wanted = 20000, .lag = 10 };
	struct rt_session_status status;

	enter_empty_folder();
	ck_assert_int_eq(
		record(&counter, (struct ringtrace_options){ .rotate_bytes = 32 << 10 }, &status),
		0);
	ck_assert(!counter.cut_while_lagging);
	ck_assert_uint_gt(take_segments(counter.wanted), 1);
	leave_empty_folder();
}

TEST(any_source_can_trigger_a_snapshot)
{
	const struct ringtrace_options options = { .flight_ms = 60000, .trigger = "request>5ms" };
	struct counter quick = { .wanted = 10, .slow_span = 4 * RT_MS };
	struct counter slow = { .wanted = 10, .slow_span = 6 * RT_MS };
	struct rt_session_status status;

	enter_empty_folder();
	ck_assert_int_eq(record(&quick, options, &status), 0);
	ck_assert_int_ne(access("t.nettrace", F_OK), 0);
	ck_assert_int_eq(record(&slow, options, &status), 0);
	ck_assert_uint_eq(take_trace("t.nettrace").events, 10);
	leave_empty_folder();
}
