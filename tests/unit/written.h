/* SPDX-License-Identifier: MIT */
/* Numbered events, and what a trace of them holds. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/memory_trace.h"

struct reading {
	uint64_t events, lost;
	uint64_t first, last; /* numbers, which rise */
	uint64_t segment, before;
	enum nt_ending ending;
};

static inline void write_number(struct nt_writer *writer, int stream, uint64_t number,
				uint64_t time)
{
	const struct nt_field field = { "n", NT_U64, 0 };
	struct nt_schema schema = { "Test", "tick", 1, .fields = &field, .field_count = 1 };
	struct nt_event event = { nt_writer_schema(writer, &schema),
				  1,
				  1,
				  .time = time,
				  .size = sizeof(number),
				  .payload = &number };

	require(nt_writer_event(writer, stream, &event));
}

/* Up to the end of what @fd has now. */
static inline void read_all(int fd, struct rt_buffer *bytes)
{
	char part[1 << 16];

	for (ssize_t size; (size = read(fd, part, sizeof(part))) > 0;)
		rt_put(bytes, part, size);
}

static inline struct reading read_numbers(const struct rt_buffer *bytes)
{
	struct memory_source memory;
	struct nt_source source = memory_source(&memory, bytes->data, bytes->size);
	struct nt_reader *reader = nt_reader_open(&source);
	struct reading reading = { 0 };

	ck_assert_int_ne(nt_reader_status(reader)->ending, NT_REFUSED);
	reading.segment = nt_header_number(nt_reader_header(reader), "ringtrace.Segment");
	reading.before = nt_header_number(nt_reader_header(reader), "ringtrace.Before");
	for (const struct nt_read_event *event; (event = nt_reader_next(reader));
	     reading.events++) {
		uint64_t number;

		memcpy(&number, event->payload, sizeof(number));
		require(!reading.events || number > reading.last);
		reading.first = reading.events ? reading.first : number;
		reading.last = number;
	}
	reading.lost = nt_reader_status(reader)->lost;
	reading.ending = nt_reader_status(reader)->ending;
	ck_assert_uint_eq(nt_reader_status(reader)->disordered, 0);
	nt_reader_close(reader);
	return reading;
}

/* Reads the trace at @path, and deletes it. */
static inline struct reading take_trace(const char *path)
{
	struct rt_buffer bytes = { 0 };
	FILE *file = fopen(path, "r");
	struct reading reading;

	ck_assert_msg(file, "%s is missing", path);
	read_all(fileno(file), &bytes);
	fclose(file);
	unlink(path);
	reading = read_numbers(&bytes);
	rt_buffer_free(&bytes);
	return reading;
}

/* Check runs each test in a process of its own. */
static inline void enter_empty_folder(void)
{
	char path[] = "/tmp/ringtrace-unit-XXXXXX";

	ck_assert(mkdtemp(path) && !chdir(path));
}

/* Fails if the test has left a file that it did not expect. */
static inline void leave_empty_folder(void)
{
	char path[PATH_MAX];

	ck_assert(getcwd(path, sizeof(path)) && !rmdir(path));
}
