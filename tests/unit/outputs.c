// SPDX-License-Identifier: MIT
#define SUITE "outputs"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/unit/written.h"
#include "user/base/system.h"
#include "user/session/outputs/outputs.h"
#include "user/session/outputs/resume.h"
#include "user/session/outputs/sink.h"

#define SMALL_QUEUE (256 << 10)

static struct rt_outputs outputs;
static struct nt_writer *writer;
static struct rt_sink *sink;
static uint64_t now, written; /* the clock moves only when a test moves it */

static void start(void)
{
	now = outputs.feed.boundary.time = rt_now();
	ck_assert(!nt_writer_open(&writer, &(struct nt_header){ .start = now - 1 },
				  rt_outputs_write, &outputs));
	ck_assert_int_eq(nt_writer_add_stream(writer), 0);
	rt_outputs_add(&outputs, &sink->output);
	ck_assert(!rt_sink_start(sink));
}

static void start_in_folder(struct rt_output_config config)
{
	enter_empty_folder();
	ck_assert(!rt_sink_open(&sink, &outputs.feed, &config, false, SMALL_QUEUE));
	start();
}

/* Returns the reader's end. */
static int start_on_socket(void)
{
	int fds[2];

	signal(SIGPIPE, SIG_IGN);
	ck_assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds) && !fcntl(fds[1], F_SETFL, O_NONBLOCK));
	ck_assert(!rt_single_adopt(&sink, &outputs.feed, "client", fds[0], SMALL_QUEUE));
	start();
	outputs.feed.shared = true; /* so that a full queue drops, and does not wait */
	return fds[1];
}

static void emit(uint64_t count)
{
	while (count--)
		write_number(writer, 0, written++, ++now);
	nt_writer_checkpoint(writer, now, true);
}

static void make_boundary(void)
{
	rt_outputs_boundary(&outputs, nt_writer_boundary(writer, now));
}

static void settle(void)
{
	do
		rt_sink_pump(&sink->output, RT_MS);
	while (sink->output.busy);
}

/* Returns the outputs' error. */
static int stop(void)
{
	int err;

	make_boundary();
	nt_writer_free(writer);
	err = rt_outputs_close(&outputs);
	rt_outputs_free(&outputs);
	return err;
}

static void limit_files(rlim_t size)
{
	signal(SIGXFSZ, SIG_IGN);
	ck_assert(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size, RLIM_INFINITY }));
}

TEST(a_series_cuts_when_due_and_idleness_begins_no_segment)
{
	struct reading first, second;

	start_in_folder((struct rt_output_config){ "t.nettrace", .rotate_ms = 100 });
	ck_assert_uint_eq(rt_outputs_due(&outputs).time, RT_NEVER);
	emit(10);
	make_boundary();
	ck_assert_int_eq(sink->intake, RT_INTAKE_OPEN);
	now = rt_outputs_due(&outputs).time;
	make_boundary();
	settle();
	for (int period = 0; period < 3; period++) {
		now += 100 * RT_MS;
		make_boundary();
		settle();
		ck_assert(sink->intake == RT_INTAKE_BETWEEN && sink->outlet == RT_OUTLET_WAITING);
	}
	ck_assert(rt_sink_position(sink, 0).between);
	emit(5);
	ck_assert_uint_eq(rt_outputs_due(&outputs).time, now - 5 + 100 * RT_MS);
	ck_assert_int_eq(stop(), 0);
	first = take_trace("t.0001.nettrace");
	second = take_trace("t.0002.nettrace");
	ck_assert(first.events == 10 && first.ending == NT_COMPLETE);
	ck_assert(second.events == 5 && second.first == 10 && second.ending == NT_COMPLETE);
	ck_assert(second.segment == 2 && second.before == 10);
	leave_empty_folder();
}

TEST(a_forked_child_deletes_old_segments_before_it_can_be_killed)
{
	struct rt_output_config config = { "t.nettrace", .rotate_ms = 100 };

	start_in_folder(config);
	emit(1);
	ck_assert_int_eq(stop(), 0);
	outputs = (struct rt_outputs){ 0 };
	config.keep_count = 1;
	ck_assert(!rt_sink_open(&sink, &outputs.feed, &config, true, SMALL_QUEUE));
	start();
	ck_assert(access("t.0001.nettrace", F_OK));
	ck_assert(!unlink(sink->path) && !stop());
	leave_empty_folder();
}

TEST(a_file_that_fails_is_ended_and_counts_all_that_follows)
{
	struct reading reading;

	start_in_folder((struct rt_output_config){ .name = "t.nettrace" });
	limit_files(100000);
	emit(20000);
	settle();
	ck_assert(sink->outlet == RT_OUTLET_FAILED && sink->intake == RT_INTAKE_SHUT);
	ck_assert_uint_gt(rt_sink_position(sink, 0).trailer, 0);
	emit(100);
	ck_assert_int_eq(stop(), -EFBIG);
	reading = take_trace("t.nettrace");
	ck_assert(reading.events && reading.last == reading.events - 1 && reading.ending == NT_CUT);
	ck_assert_uint_eq(reading.events + reading.lost, written);
	leave_empty_folder();
}

TEST(a_series_goes_on_after_a_failure)
{
	struct reading cut, next;

	start_in_folder((struct rt_output_config){ "t.nettrace", .rotate_ms = 100000 });
	limit_files(100000);
	emit(20000);
	settle();
	ck_assert(sink->outlet == RT_OUTLET_WAITING && sink->intake == RT_INTAKE_SHUT);
	emit(100);
	ck_assert(rt_is_due(rt_outputs_due(&outputs), now));
	make_boundary();
	emit(7);
	ck_assert_int_eq(stop(), 0);
	cut = take_trace("t.0001.nettrace");
	next = take_trace("t.0002.nettrace");
	ck_assert(cut.ending == NT_CUT && next.ending == NT_COMPLETE);
	ck_assert(next.events == 7 && next.last == written - 1);
	ck_assert_uint_eq(next.before, cut.events + cut.lost);
	ck_assert_uint_eq(next.before + next.events + next.lost, written);
	leave_empty_folder();
}

TEST(a_slow_reader_is_told_of_the_gap)
{
	int reader = start_on_socket();
	struct rt_buffer bytes = { 0 };
	struct reading reading;

	emit(100000);
	ck_assert_int_eq(sink->intake, RT_INTAKE_GAP);
	ck_assert(!rt_is_due(rt_outputs_due(&outputs), now));
	do {
		read_all(reader, &bytes);
		rt_sink_pump(&sink->output, RT_MS);
	} while (sink->output.busy);
	make_boundary();
	ck_assert_int_eq(sink->intake, RT_INTAKE_OPEN);
	read_all(reader, &bytes);
	emit(1);
	ck_assert_int_eq(stop(), 0);
	read_all(reader, &bytes);
	reading = read_numbers(&bytes);
	ck_assert(reading.ending == NT_COMPLETE && reading.lost && reading.last == written - 1);
	ck_assert_uint_eq(reading.events + reading.lost, written);
	rt_buffer_free(&bytes);
}

TEST(a_stop_gives_up_on_a_reader_that_takes_nothing)
{
	start_on_socket();
	emit(100000);
	outputs.feed.timeout = &(struct rt_stop_timeouts){ 20 * RT_MS, UINT64_MAX };
	ck_assert_int_eq(stop(), -ETIMEDOUT);
}

TEST(a_reader_that_has_gone_fails_the_output)
{
	close(start_on_socket());
	emit(1);
	settle();
	ck_assert_int_eq(sink->outlet, RT_OUTLET_FAILED);
	ck_assert_int_eq(rt_outputs_error(&outputs), -EPIPE);
	ck_assert_uint_eq(sink->output.events, 0);
	ck_assert_int_eq(stop(), -EPIPE);
}

TEST(a_position_counts_what_is_queued_and_knows_when_it_is_delivered)
{
	int reader = start_on_socket();
	struct rt_sink_position position = rt_sink_position(sink, 3);
	struct rt_buffer bytes = { 0 };

	ck_assert(!position.begun && position.mark.segment == 1 && position.untold == 3);
	ck_assert(!rt_sink_has_delivered(sink, position.queued));
	settle();
	emit(10);
	position = rt_sink_position(sink, 3);
	ck_assert(position.begun && position.before == 10 && position.mark.count == 13);
	ck_assert(!rt_sink_has_delivered(sink, position.queued));
	settle();
	ck_assert(rt_sink_has_delivered(sink, position.queued));
	read_all(reader, &bytes);
	ck_assert_uint_eq(bytes.size, position.mark.bytes);
	ck_assert_int_eq(stop(), 0);
	rt_buffer_free(&bytes);
}

TEST(another_writer_goes_on_from_a_position)
{
	const struct rt_output_config config = { .name = "t.nettrace" };
	struct rt_sink_position position;
	struct reading reading;

	start_in_folder(config);
	emit(10);
	settle();
	position = rt_sink_position(sink, 2);
	nt_writer_free(writer);
	rt_outputs_abandon(&outputs);

	outputs = (struct rt_outputs){ .feed.boundary.time = now };
	ck_assert(!nt_writer_open(&writer, &(struct nt_header){ .start = now }, rt_outputs_write,
				  &outputs));
	nt_writer_skip_schemas(writer, 100);
	nt_writer_add_stream(writer);
	rt_outputs_add(&outputs, rt_sink_resume(&outputs.feed, &config, false, &position,
						open(config.name, O_WRONLY), true));
	emit(5);
	ck_assert_int_eq(stop(), 0);
	reading = take_trace(config.name);
	ck_assert(reading.events == 15 && reading.lost == 2 && reading.ending == NT_COMPLETE);
	leave_empty_folder();
}
