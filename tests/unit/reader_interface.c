// SPDX-License-Identifier: MIT
/* The installed interface, when it is called wrongly. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ringtrace_reader.h"
#include "tests/unit/memory_trace.h"

#define SUITE "reader"

/* Its events have the times 1, 2 and 3. */
static int three_events(void)
{
	struct nt_schema schema = { .provider = "Provider", .name = "event" };
	struct memory_trace trace = { 0 };
	struct nt_writer *writer = memory_writer(&trace);
	struct nt_event event = { .schema = nt_writer_schema(writer, &schema) };
	int stream = nt_writer_add_stream(writer), fd = memfd_create("trace", 0);

	for (event.time = TRACE_START + 1; event.time <= TRACE_START + 3; event.time++)
		nt_writer_event(writer, stream, &event);
	nt_writer_close(writer);
	ck_assert_int_eq(pwrite(fd, trace.bytes.data, trace.bytes.size, 0), trace.bytes.size);
	rt_buffer_free(&trace.bytes);
	return fd;
}

TEST(options_may_be_shorter_or_longer_by_zeros)
{
	struct {
		struct ringtrace_reader_options known;
		uint64_t later;
	} options = { .known.size = sizeof(options) };
	struct ringtrace_reader *reader;
	int fd = three_events();

	ck_assert_int_eq(ringtrace_reader_open_fd(&reader, fd, &options.known), 0);
	ringtrace_reader_close(reader);
	options.later = 1;
	ck_assert_int_eq(ringtrace_reader_open_fd(&reader, fd, &options.known), -EINVAL);
	ck_assert_ptr_null(reader);
	options.known = (struct ringtrace_reader_options){ .size = 0 };
	ck_assert_int_eq(ringtrace_reader_open_fd(&reader, fd, &options.known), -EINVAL);
	options.known = (struct ringtrace_reader_options){ sizeof(options.known), .flags = 2 };
	ck_assert_int_eq(ringtrace_reader_open_fd(&reader, fd, &options.known), -EINVAL);
	options.known.size = sizeof(size_t);
	ck_assert_int_eq(ringtrace_reader_open_fd(&reader, fd, &options.known), 0);
	ringtrace_reader_close(reader);
	ck_assert_int_eq(close(fd), 0);
	ck_assert_int_eq(ringtrace_reader_open_fd(&reader, fd, NULL), -EBADF);
	ck_assert_int_eq(ringtrace_reader_open(&reader, NULL, NULL), -ENOENT);
	ck_assert_int_eq(ringtrace_reader_open(&reader, "/", NULL), -EISDIR);
}

TEST(a_range_holds_its_start_but_not_its_end)
{
	struct ringtrace_reader_options options = { sizeof(options), .from_ns = 2, .to_ns = 3 };
	const struct ringtrace_reader_event *event;
	struct ringtrace_reader *reader;
	int fd = three_events();

	ck_assert_int_eq(ringtrace_reader_open_fd(&reader, fd, &options), 0);
	ck_assert_str_eq(ringtrace_reader_key(reader, "Key"), "välue");
	ck_assert_int_eq(ringtrace_reader_frame(reader, 0, NULL, NULL), -EINVAL);
	ck_assert_int_eq(ringtrace_reader_next(reader, &event), 1);
	ck_assert_int_eq(event->time_ns, 2);
	ck_assert_int_eq(ringtrace_reader_frame(reader, 0, NULL, NULL), -ERANGE);
	for (int again = 0; again < 2; again++)
		ck_assert_int_eq(ringtrace_reader_next(reader, &event), 0);
	ck_assert_int_eq(ringtrace_reader_fields(reader, NULL, NULL), -EINVAL);
	ck_assert(ringtrace_reader_get_status(reader)->complete);
	ringtrace_reader_close(reader);
	close(fd);
}
