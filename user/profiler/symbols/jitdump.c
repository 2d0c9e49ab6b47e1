// SPDX-License-Identifier: MIT
/*
 * jitdump: a header, then records with a time each, as in Linux's
 * tools/perf/Documentation/jitdump-specification.txt. Those of loads and moves are read.
 */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/profiler/symbols/jit_file.h"

#define MAGIC 0x4a695444

enum {
	CODE_LOAD,
	CODE_MOVE
};

struct file_header {
	uint32_t magic, version, size, machine, unused, pid;
	uint64_t time, flags;
};

struct record_header {
	uint32_t kind, size;
	uint64_t time;
};

/* Its name and its code follow. */
struct load {
	struct record_header header;
	uint32_t pid, tid;
	uint64_t vma, address, size, index;
};

struct move {
	struct record_header header;
	uint32_t pid, tid;
	uint64_t vma, from, to, size, index;
};

union record {
	struct record_header header;
	struct load load;
	struct move move;
};

static void take_move(struct rt_jit_sink *sink, const struct move *move)
{
	const struct rt_symbol *old = rt_symbols_find(sink->symbols, move->from);
	struct rt_symbol moved = { .start = move->to, move->to + move->size };

	/* Whatever was at the new place is gone, also if we do not know what has come there. */
	if (!old || old->start != move->from) {
		rt_symbols_clear(sink->symbols, moved.start, moved.end);
		return;
	}
	moved.name = old->name;
	rt_symbols_clear(sink->symbols, old->start, old->end);
	sink->put(sink, moved);
}

static void take(struct rt_jit_sink *sink, const union record *record, uint64_t offset)
{
	const struct load *load = &record->load;

	if (record->header.kind == CODE_LOAD && record->header.size > sizeof(*load))
		sink->put(sink, (struct rt_symbol){ load->address,
						    load->address + load->size,
						    { sink->base + offset } });
	else if (record->header.kind == CODE_MOVE && record->header.size >= sizeof(record->move))
		take_move(sink, &record->move);
}

static bool skip_header(int fd, uint64_t file_size, struct rt_jit_cursor *cursor)
{
	struct file_header header;

	if (pread(fd, &header, sizeof(header), 0) == sizeof(header) && header.magic == MAGIC &&
	    header.size >= sizeof(header) && header.size <= file_size)
		cursor->end = header.size;
	return cursor->end;
}

/* A record whose size is wrong ends the file, as nothing tells where the next one starts. */
static bool read_records(int fd, uint64_t file_size, struct rt_jit_cursor *cursor,
			 struct rt_jit_sink *sink, char chunk[RT_JIT_CHUNK])
{
	uint64_t first;
	ssize_t size;

	if (!cursor->end && !skip_header(fd, file_size, cursor))
		return false;
	first = cursor->end;
	size = pread(fd, chunk, RT_JIT_CHUNK, (off_t)first);
	cursor->held_time = 0;
	while (size > 0 && cursor->end - first < (size_t)size) {
		size_t at = cursor->end - first, left = size - at;
		union record record = { 0 };

		memcpy(&record, chunk + at, MIN(sizeof(record), left));
		if (left < sizeof(record) && size == RT_JIT_CHUNK)
			break;
		if (record.header.size < sizeof(record.header) ||
		    MIN(record.header.size, sizeof(record)) > left ||
		    cursor->end + record.header.size > file_size)
			return false;
		/* A time that is yet to come is of some other clock than ours. */
		if (record.header.time > sink->time && record.header.time <= sink->now) {
			cursor->held_time = record.header.time;
			return false;
		}
		take(sink, &record, cursor->end);
		cursor->end += record.header.size;
	}
	return size == RT_JIT_CHUNK;
}

/* The code may have moved since, so its address tells nothing. */
static const char *name_at(int fd, uint64_t offset, uint64_t address,
			   char text[RT_SYMBOL_NAME_SIZE], uint64_t *time)
{
	ssize_t size = pread(fd, text, RT_SYMBOL_NAME_SIZE - 1, (off_t)offset);
	struct record_header header;

	(void)address;
	memcpy(&header, text, sizeof(header));
	if (size <= (ssize_t)sizeof(struct load) || header.kind != CODE_LOAD ||
	    header.size <= sizeof(struct load))
		return NULL;
	text[MIN(size, header.size)] = '\0';
	*time = header.time;
	return text + sizeof(struct load);
}

const struct rt_jit_format rt_jitdump_format = { read_records, name_at };
