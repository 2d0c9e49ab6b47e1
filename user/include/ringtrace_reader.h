/* SPDX-License-Identifier: MIT */
/*
 * Reads NetTrace files of versions 3 to 6, plain or packed with zstd, in time order.
 *
 *	ringtrace_reader_open(&reader, "trace.nettrace", NULL);
 *	while (ringtrace_reader_next(reader, &event) > 0)
 *		printf("%s/%s\n", event->provider, event->name);
 *	ringtrace_reader_close(reader);
 *
 * Failures are -errno. A reader serves one thread at a time. The structs that it hands out are its
 * own, and later versions add to their ends only. Text comes from the trace unchecked: it may hold
 * control characters, and need not be valid UTF-8.
 */
#ifndef RINGTRACE_READER_H
#define RINGTRACE_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct ringtrace_listener;
struct ringtrace_reader;

/* Gives no names to frames. That saves a pass over a trace that has lines or is from .NET. */
#define RINGTRACE_READER_NO_NAMES 0x1

/* Zeros are the defaults. */
struct ringtrace_reader_options {
	size_t size;	 /* sizeof this struct */
	uint64_t flags;	 /* RINGTRACE_READER_* */
	int64_t from_ns; /* only events from this time on */
	int64_t to_ns;	 /* and before this one */
	char *error;	 /* takes one line on why the trace could not be opened */
	size_t error_size;
};

struct ringtrace_reader_event {
	int64_t time_ns; /* from the trace's start */
	uint64_t pid;
	uint64_t tid;
	const char *thread_name; /* or "" */
	const char *provider;
	const char *name; /* or "" */
	uint64_t keywords;
	uint32_t id;
	uint32_t version;
	uint32_t level;
	uint32_t opcode;
	int64_t cpu;			    /* or -1 */
	const uint8_t *activity_id;	    /* a GUID's 16 bytes, or NULL */
	const uint8_t *related_activity_id; /* likewise */
	const uint64_t *stack;		    /* addresses, leaf first */
	size_t depth;
	const void *payload;
	size_t payload_size;
};

/* It runs ahead of the events, and is final once they end. */
struct ringtrace_reader_status {
	uint32_t version; /* of the format; files of version 5 say 4 */
	uint32_t pointer_size;
	int64_t start_utc_ns; /* from 1970 */
	uint64_t lost;	      /* events that the writer dropped, in the whole trace */
	uint64_t disordered;  /* events that came out older than one before them */
	uint64_t offset;      /* of a cut or of damage, in unpacked bytes */
	const char *cause;    /* of a cut or of damage, or "" */
	bool complete;	      /* the trace was read to its end marker */
};

enum ringtrace_reader_kind {
	RINGTRACE_READER_BOOL,	   /* in @u */
	RINGTRACE_READER_SIGNED,   /* in @i */
	RINGTRACE_READER_UNSIGNED, /* in @u */
	RINGTRACE_READER_FLOAT,	   /* in @f */
	RINGTRACE_READER_TEXT,	   /* in @text; also a GUID, a date or a decimal */
	RINGTRACE_READER_LIST,	   /* its elements follow */
	RINGTRACE_READER_OBJECT,   /* its members follow */
	RINGTRACE_READER_END,	   /* of the innermost list or object */
};

struct ringtrace_reader_value {
	enum ringtrace_reader_kind kind;
	const char *name; /* NULL for an element or an end */
	union {
		int64_t i;
		uint64_t u;
		double f;
		const char *text;
	};
};

/* @value holds for the call. */
typedef void ringtrace_reader_value_fn(void *context, const struct ringtrace_reader_value *value);

enum ringtrace_reader_frame_kind {
	RINGTRACE_READER_FRAME_NATIVE,	    /* machine code from a file */
	RINGTRACE_READER_FRAME_KERNEL,	    /* the kernel's */
	RINGTRACE_READER_FRAME_GENERATED,   /* machine code that a runtime compiled or loaded */
	RINGTRACE_READER_FRAME_INTERPRETED, /* a made-up address for a place in a script */
	RINGTRACE_READER_FRAME_MARKER,	    /* no code: [truncated], [broken] or [unsampled] */
};

struct ringtrace_reader_location {
	const char *function;
	const char *file; /* or "" */
	uint32_t line;	  /* or 0 */
	enum ringtrace_reader_frame_kind kind;
	const char *module;	/* or "" */
	bool named;		/* else @function is "module+0xoffset" or the address */
	bool inlined;		/* into the frame's next location */
	const char *parameters; /* of a C++ function, as "(int) const"; or "" if unknown */
};

/* @location holds for the call. */
typedef void ringtrace_reader_location_fn(void *context,
					  const struct ringtrace_reader_location *location);

/*
 * @options may be NULL. -EBADMSG if this is no trace of a version that can be read. A descriptor
 * may be a pipe; it stays the caller's, and must stay open.
 */
int ringtrace_reader_open(struct ringtrace_reader **reader, const char *path,
			  const struct ringtrace_reader_options *options);
int ringtrace_reader_open_fd(struct ringtrace_reader **reader, int fd,
			     const struct ringtrace_reader_options *options);
/*
 * Reads what ringtrace_listener_start() gave. The reader takes @listener over, even if this fails,
 * and closing it stops the session. In the child of a fork such a reader gives -ESRCH.
 */
int ringtrace_reader_open_listener(struct ringtrace_reader **reader,
				   struct ringtrace_listener *listener,
				   const struct ringtrace_reader_options *options);
/* Takes NULL too. */
void ringtrace_reader_close(struct ringtrace_reader *reader);

/*
 * Returns 1 and an event, which holds until the next call. Returns 0 at the end, which may be a
 * cut, and -EBADMSG after the last sound event of a damaged trace.
 */
int ringtrace_reader_next(struct ringtrace_reader *reader,
			  const struct ringtrace_reader_event **event);
/* The same, but gives -ETIMEDOUT if a listener has no event in time. Below 0 waits for ever. */
int ringtrace_reader_wait(struct ringtrace_reader *reader,
			  const struct ringtrace_reader_event **event, int timeout_ms);

/*
 * These four are about the last event, and give -EINVAL without one.
 *
 * -EBADMSG if the schema does not account for the whole payload. The values before the mismatch
 * are then visited, and every list and object is ended.
 */
int ringtrace_reader_fields(struct ringtrace_reader *reader, ringtrace_reader_value_fn *visit,
			    void *context);
/* A trace id and a span id are the labels "TraceId" and "SpanId", in hexadecimal. */
int ringtrace_reader_labels(struct ringtrace_reader *reader, ringtrace_reader_value_fn *visit,
			    void *context);
/*
 * Names a frame of the stack, until the reader's next call. Without a name @function is
 * "module+0xoffset" or the address, and @module may be "". -ERANGE past the stack's depth.
 */
int ringtrace_reader_frame(struct ringtrace_reader *reader, size_t index, const char **function,
			   const char **module);
/*
 * Visits the places in the source that a frame stands for, innermost first: at least one, and the
 * last is the function that ringtrace_reader_frame() gives. -ERANGE past the stack's depth.
 */
int ringtrace_reader_locations(struct ringtrace_reader *reader, size_t index,
			       ringtrace_reader_location_fn *visit, void *context);

/* The state as of this call. */
const struct ringtrace_reader_status *ringtrace_reader_get_status(struct ringtrace_reader *reader);
/* The value of a key of the trace's header, or NULL. */
const char *ringtrace_reader_key(const struct ringtrace_reader *reader, const char *key);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
