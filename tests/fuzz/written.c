// SPDX-License-Identifier: MIT
#include "tests/fuzz/written.h"

#include "nettrace/write/writer.h"
#include "tests/fuzz/fuzz.h"

static void keep(void *out, const void *data, size_t size, const struct nt_totals *totals)
{
	(void)totals;
	rt_put(out, data, size);
}

static void write_events(struct nt_writer *writer)
{
	static const struct nt_field field = { "n", NT_U16, 0 };
	struct nt_schema schema = { "Acme", "tick", .fields = &field, .field_count = 1 };
	struct nt_event event = { nt_writer_schema(writer, &schema), 10,	11,
				  .stack = (uint64_t[]){ 0x1000 },   .size = 2, .payload = "ab" };

	nt_writer_name_thread(writer, event.pid, event.tid, "main");
	nt_writer_add_stream(writer);
	nt_writer_add_stream(writer);
	for (int i = 0; i < 12; i++) {
		event.time = 1000 * (i % 4 + i / 8 * 4);
		event.depth = i == 1;
		nt_writer_event(writer, i / 4 % 2, &event);
		nt_writer_lost(writer, 0, i == 2);
		if (i == 7)
			nt_writer_boundary(writer, 0);
	}
}

void fuzz_write_trace(struct rt_buffer *out, const char *number)
{
	const struct nt_key keys[] = { { "ringtrace.Stream", "s" },
				       { "ringtrace.Segment", number } };
	struct nt_writer *writer;

	require(!nt_writer_open(
		&writer, &(struct nt_header){ .keys = keys, .key_count = COUNT(keys) }, keep, out));
	write_events(writer);
	nt_writer_close(writer);
}
