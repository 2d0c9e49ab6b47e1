/* SPDX-License-Identifier: MIT */
/*
 * Reads NetTrace versions 3 to 6 as a stream, and gives its events in time order; equal times keep
 * the file's order. Nothing in the input is trusted, and text from it may hold any byte but NUL.
 */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "nettrace/rows.h"
#include "user/base/cursor.h"

/*
 * Memory is these two limits, 64 MB of spare blocks, and the block that is coming in: a large one
 * of tiny rows can take 1 GB more. Events wait until a sorted row or a
 * sequence point releases them; past the limit the oldest go out anyway. Definitions past theirs
 * end the reading.
 */
#define NT_READ_MAX_HELD ((size_t)1 << 30)
#define NT_READ_MAX_DEFINED ((size_t)1 << 30)
#define NT_READ_MAX_NESTING 16
#define NT_READ_MAX_BLOCK ((size_t)16 << 20)

/* Starts a file of version 3, and follows the magic in versions 4 and 5. */
#define NT_OLD_SIGNATURE "\x14\0\0\0!FastSerialization.1"
#define NT_NO_CPU UINT32_MAX

struct nt_reader;

/* Nanoseconds from the trace's start; both ends are inside. */
struct nt_range {
	int64_t from, to;
};

struct nt_source {
	/* As read(), but returns -errno. rt_source_read()'s for zstd get causes of their own. */
	ssize_t (*read)(void *context, void *data, size_t size);
	void *context;
	/* Optional. Told of each gap, with the time at which it shows, ahead of the events. */
	void (*lost)(void *context, int64_t time, uint64_t count);
	/*
	 * NULL for all. Outside it only events whose schema is @naming are given, marked @outside.
	 * Loss is still counted over the whole trace.
	 */
	const struct nt_range *range;
	size_t max_held;    /* 0 for NT_READ_MAX_HELD */
	size_t max_defined; /* 0 for NT_READ_MAX_DEFINED */
	/* Optional. Asked before each block; while it says no, nt_reader_next() gives NULL. */
	bool (*ready)(void *context);
};

struct nt_read_header {
	unsigned version;
	unsigned pointer_size;
	struct timespec start_utc;
	uint64_t start_ticks;
	uint64_t start; /* the same in nanoseconds, on the writer's clock */
	uint64_t ticks_per_second;
	const struct nt_key *keys;
	size_t key_count;
	bool late_names; /* stacks may be named only at the end, as in .NET's rundown */
};

/* A header key that sets @late_names in version 6. */
#define NT_KEY_LATE_NAMES "ringtrace.LateNames"

struct nt_read_field {
	const char *name;
	uint8_t type;			   /* enum nt_type */
	uint16_t count;			   /* an object's members, or a fixed array's elements */
	const struct nt_read_field *inner; /* an object's members, or any array's element */
};

/* What an event gives a name to. */
enum nt_naming {
	NT_NAMES_NOTHING,
	NT_NAMES_NATIVE, /* any event of Universal.System; the rest are .NET's */
	NT_NAMES_METHOD,
	NT_NAMES_MODULE,
	NT_NAMES_PROCESS,
	NT_NAMES_LINES, /* an event of nettrace/lines.h */
};

/* Lives as long as the reader. */
struct nt_read_schema {
	const char *provider;
	const char *name;
	uint64_t keywords;
	uint32_t id;
	uint32_t version, level, opcode; /* each below 256 */
	uint32_t index;			 /* counts the distinct schemas from 0 */
	const uint8_t *guid;		 /* the provider's 16 bytes, or NULL */
	enum nt_naming naming;
	bool supplied;		      /* the file has no name or fields for it; these are ours */
	uint32_t field_count;	      /* at every depth */
	struct nt_read_field payload; /* an object */
};

struct nt_read_thread {
	uint64_t pid;
	uint64_t tid;
	const char *name;
};

struct nt_read_stack {
	uint64_t serial; /* counts the reader's stacks from 1; two may have the same frames */
	size_t depth;
	uint64_t frames[]; /* leaf first */
};

/* A trace id and a span id have the keys "TraceId" and "SpanId", and hexadecimal text. */
struct nt_read_label {
	const char *key;
	const char *text; /* NULL for a number */
	int64_t number;
	struct rt_cursor bytes; /* as the file has them, from its kind on */
};

/* A label that overrides the opcode, keywords, level or version shows in the event's schema. */
struct nt_read_labels {
	const uint8_t *activity; /* a GUID's 16 bytes, or NULL */
	const uint8_t *related;	 /* likewise */
	const struct nt_read_label *others;
	size_t count;
};

struct nt_read_event {
	int64_t time; /* nanoseconds from the trace's start */
	const struct nt_read_schema *schema;
	const struct nt_read_thread *thread;
	const struct nt_read_stack *stack;   /* never NULL */
	const struct nt_read_labels *labels; /* never NULL */
	const uint8_t *payload;
	uint32_t size;
	uint32_t cpu;	/* or NT_NO_CPU */
	uint32_t plain; /* the reader's own: the bytes of the plain rows that follow */
	bool outside;	/* of the source's range */
};

enum nt_ending {
	NT_READING,
	NT_COMPLETE,
	NT_CUT,	    /* the input ends early, or its writer says that it could not finish */
	NT_DAMAGED, /* or past a limit, or the source failed */
	NT_REFUSED, /* not even the header could be read */
};

/* Runs ahead of the events, and is final once they end. */
struct nt_read_status {
	enum nt_ending ending;
	char cause[160];
	int error;	 /* the source's, or -ENOMEM, if that is the cause */
	uint64_t offset; /* of the cut or the damage */
	uint64_t bytes;
	uint64_t whole; /* where the last sound block ends, not counting an end marker */
	bool marked;	/* an end marker follows that, and nothing more */
	int64_t end;	/* the time of the last event, in the source's range or not */
	uint64_t lost;
	uint64_t skipped;    /* event blocks passed over by their headers */
	uint64_t disordered; /* events that came out older than one before them */
};

/* Reads the header. NULL if memory ran out; otherwise see whether the status is NT_REFUSED. */
struct nt_reader *nt_reader_open(const struct nt_source *source);
void nt_reader_close(struct nt_reader *reader);

const struct nt_read_header *nt_reader_header(const struct nt_reader *reader);
/* The value, or NULL. */
const char *nt_header_key(const struct nt_read_header *header, const char *name);
/* 0 if there is no such key. */
uint64_t nt_header_number(const struct nt_read_header *header, const char *name);
const struct nt_read_status *nt_reader_status(const struct nt_reader *reader);

/* EventSource's rule for an event without an opcode: a name may end in "Start" or "Stop". */
unsigned nt_opcode_by_name(const char *name);

/* The next event, which holds until the next call; NULL after the last sound one. */
const struct nt_read_event *nt_reader_next(struct nt_reader *reader);
