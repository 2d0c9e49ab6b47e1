/* SPDX-License-Identifier: MIT */
/*
 * ringtrace: typed events, counters and CPU samples, into NetTrace.
 *
 *	RINGTRACE_PROVIDER(shop, "Acme-Shop");
 *	RINGTRACE_EVENT(shop, order, 1, RINGTRACE_INFO, 0x1, (u64, id), (str, customer));
 *
 *	ringtrace_init(NULL);
 *	ringtrace_emit(shop, order, 42, "Zoë");
 *
 * Functions return 0 or -errno and leave errno alone. Emitting is async-signal-safe; the
 * functions that control sessions are thread-safe. Names that end in '_' serve the macros.
 */
#ifndef RINGTRACE_H
#define RINGTRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RINGTRACE_VERSION "0.2.0"

#if defined(__has_attribute) && __has_attribute(noplt)
#define RINGTRACE_API_ __attribute__((visibility("default"), nothrow, noplt))
#else
#define RINGTRACE_API_ __attribute__((visibility("default"), nothrow))
#endif

/* Levels. A session takes the events at or above the severity that it asks for. */
#define RINGTRACE_ALWAYS 0
#define RINGTRACE_CRITICAL 1
#define RINGTRACE_ERROR 2
#define RINGTRACE_WARNING 3
#define RINGTRACE_INFO 4
#define RINGTRACE_VERBOSE 5

/* Flags, or-ed into an event's level. */
#define RINGTRACE_STACK 0x100
#define RINGTRACE_START 0x200
#define RINGTRACE_STOP 0x400

/*
 * An event past these limits is dropped and counted. The payload must fit both as it is passed
 * and as it is stored, with text in UTF-16.
 */
#define RINGTRACE_MAX_PAYLOAD 65436
#define RINGTRACE_MAX_ELEMENTS 32767
#define RINGTRACE_MAX_FIELDS 16
#define RINGTRACE_MAX_SESSIONS 16

/* Sessions */

enum ringtrace_on_full {
	RINGTRACE_ON_FULL_DROP,
	RINGTRACE_ON_FULL_WAIT,
};

enum ringtrace_unwind {
	RINGTRACE_UNWIND_KERNEL, /* by tables, in the kernel; by stack copies until it has them */
	RINGTRACE_UNWIND_COPY,	 /* by tables, from stack copies */
	RINGTRACE_UNWIND_FP,	 /* by frame pointers */
};

/* Set @size to the struct's size. A field that is zero takes its default. */
struct ringtrace_options {
	size_t size;
	const char *output;    /* a path ({pid}, {time} expand), "-", unix:PATH, tcp://HOST:PORT */
	const char *providers; /* "Name:keywords:level,..." with '*'; default all */
	uint32_t sample_hz;    /* CPU samples a second; default none */
	uint32_t buffer_mb;    /* ceiling on the rings in all; default 1/16 of memory, to 1 GB */
	uint32_t on_full;      /* enum ringtrace_on_full */
	uint32_t wait_ms;      /* the longest that one emit waits for room; default 1000 */
	uint64_t duration_ms;  /* the session ends by itself after this */
	uint32_t unwind;       /* enum ringtrace_unwind */
	uint32_t off_cpu;      /* 1 records the time that threads are blocked, too */
	uint64_t rotate_ms;    /* a new segment begins after this long */
	uint64_t rotate_bytes; /* or at this size */
	uint64_t keep_count;   /* the oldest segments are deleted past this many */
	uint64_t keep_bytes;   /* or past this size in all */
	uint64_t flight_ms;    /* keep only the last so long, in memory, until a snapshot */
	uint64_t flight_bytes; /* or the last so much */
	const char *ring_dir;  /* back the rings with a file there, for `ringtrace recover` */
	const char *trigger;   /* "NAME>50ms,...": such a span takes a snapshot */
	uint64_t alloc_bytes;  /* sample ringtrace_allocated() once in so many, on average */
	uint64_t exceptions;   /* 1 records ringtrace_thrown() and its like */
	uint64_t arguments;    /* 1 leaves command-line arguments in a TCP stream */
};

/* Set @size to the struct's size. */
struct ringtrace_stats {
	size_t size;
	uint64_t events;  /* rows of every kind in the output */
	uint64_t samples; /* CPU samples taken */
	uint64_t lost;
	uint64_t bytes;
};

struct ringtrace_session;

/*
 * Starts the session that @options and the RINGTRACE_* variables describe, if either names an
 * output; a variable wins over its field. Under `ringtrace record` the recorder's settings
 * replace both. Opens the diagnostic socket, even if that session cannot start, and waits for a
 * tool if DOTNET_DiagnosticPorts says to suspend. @options may be NULL. Further calls do nothing
 * until ringtrace_shutdown().
 */
RINGTRACE_API_ int ringtrace_init(const struct ringtrace_options *options);

/*
 * Returns once all that was emitted before is written, or with -ETIMEDOUT after 2 s. It is for a
 * reader of the growing trace. Before _exit(), exec or abort(), only a snapshot that was asked for,
 * or a session without a finisher, needs it. Under a recorder it returns at once.
 */
RINGTRACE_API_ int ringtrace_flush(void);

/* Closes the socket and stops every session, as exit() does. Returns the first error they met. */
RINGTRACE_API_ int ringtrace_shutdown(void);

/* Starts one more session, from @options alone. */
RINGTRACE_API_ int ringtrace_session_start(const struct ringtrace_options *options,
					   struct ringtrace_session **session);

/*
 * Finishes the trace, and returns the first error that the session met, or -ESRCH if it was
 * stopped before. Other threads may go on emitting. @stats may be NULL.
 */
RINGTRACE_API_ int ringtrace_session_stop(struct ringtrace_session *session,
					  struct ringtrace_stats *stats);

/* The library's own version, as RINGTRACE_VERSION. */
RINGTRACE_API_ const char *ringtrace_version(void);

/*
 * The library never prints; it hands @log one line at a time, with a level from RINGTRACE_ERROR
 * to RINGTRACE_INFO. @log runs on the thread that called the library or on one of the library's
 * own. It may emit events, but must not start or stop sessions. exit() calls it for the
 * last time before it destroys the objects that are older than the first session.
 */
typedef void ringtrace_log_fn(void *context, int level, const char *message);
RINGTRACE_API_ void ringtrace_set_log(ringtrace_log_fn *log, void *context);

/* Events. The declarations may stand in a header that many files and shared objects include. */

#define RINGTRACE_PROVIDER(provider, name)                                       \
	static const struct ringtrace_provider ringtrace_##provider##_3_provider \
		__attribute__((unused)) = { sizeof(struct ringtrace_provider), name }

/*
 * RINGTRACE_EVENT(provider, name, id, level, keywords, (type, field)...)
 *
 * Types: i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 bool ptr; str (UTF-8 or NULL); guid (a pointer to
 * 16 bytes); bytes, and i8_array to f64_array (a pointer and a count).
 */
#define RINGTRACE_EVENT(provider, name, id, level, ...)                                      \
	RINGTRACE_EVENT_(ringtrace_##provider##_3_provider, ringtrace_##provider##_0_##name, \
			 #name, id, level, __VA_ARGS__)

/* Whether any session takes the event: one load. */
#define ringtrace_enabled(provider, name) RINGTRACE_ENABLED_(ringtrace_##provider##_0_##name)

/* ringtrace_emit(provider, name, arguments...). They are not evaluated while the event is off. */
#define ringtrace_emit(provider, ...) RINGTRACE_EMIT_(ringtrace_##provider##_0_##__VA_ARGS__, 0)

/* Providers' callbacks */

enum ringtrace_command {
	RINGTRACE_COMMAND_ENABLE = 1,	 /* a session has turned the provider's events on */
	RINGTRACE_COMMAND_CAPTURE_STATE, /* emit the program's current state */
	RINGTRACE_COMMAND_DISABLE,	 /* the session is about to turn them off */
};

struct ringtrace_argument {
	const char *key, *value; /* without their quotes */
};

/* What one session asks of one provider. Good until the callback returns. */
struct ringtrace_request {
	size_t size;
	uint32_t command;  /* enum ringtrace_command */
	uint32_t level;	   /* from RINGTRACE_CRITICAL to RINGTRACE_VERBOSE */
	uint64_t keywords; /* all ones if the session named none */
	uint64_t session;  /* the same in all of a session's requests, and never used again */
	const char *provider;
	const struct ringtrace_argument *arguments;
	size_t argument_count;
};

/*
 * For each session that names the provider, it hears ENABLE and CAPTURE_STATE at the start, and
 * CAPTURE_STATE and DISABLE at the end, all while the events are on. One provider's calls never
 * overlap. They come on a thread of the library's, or on the one that creates or deletes the
 * provider. A session, and exit(), wait for them for 1 s at most.
 */
typedef void ringtrace_request_fn(void *context, const struct ringtrace_request *request);

/* Gives a declared provider a callback for as long as this file is loaded. Not for a header. */
#define RINGTRACE_CALLBACK(provider, callback, context)                                           \
	RINGTRACE_CALLBACK_(ringtrace_##provider##_3_provider, ringtrace_##provider##_3_callback, \
			    callback, context)

/* Set @size to the struct's size. */
struct ringtrace_provider_options {
	size_t size;
	const char *name; /* copied */
	ringtrace_request_fn *callback;
	void *context;
};

struct ringtrace_provider_handle;

/* Running sessions that name the provider are announced to the callback before this returns. */
RINGTRACE_API_ int ringtrace_provider_create(const struct ringtrace_provider_options *options,
					     struct ringtrace_provider_handle **provider);

/*
 * Waits for a call under way, then makes each running session's closing calls. None comes after
 * that. A callback may delete its own provider. -ESRCH if it was deleted before.
 */
RINGTRACE_API_ int ringtrace_provider_delete(struct ringtrace_provider_handle *provider);

/* The value of the last argument called @key, in any letter case, or NULL. */
RINGTRACE_API_ const char *ringtrace_request_argument(const struct ringtrace_request *request,
						      const char *key);

/*
 * Has the providers that match @name, which may hold '*' or be NULL for all, write their state:
 * one request for each session. Waits for them, or returns -ETIMEDOUT after 1 s.
 */
RINGTRACE_API_ int ringtrace_capture_state(const char *name);

/*
 * Counters. The declarations may stand in a shared header too; @title and @unit are text for
 * display. Updates are async-signal-safe, and count whether or not a session is running.
 */

/* A total that only grows, shown as its increase in each interval. */
#define RINGTRACE_SUM(provider, name, title, unit)                                             \
	RINGTRACE_COUNTER_(ringtrace_##provider##_3_provider, ringtrace_##provider##_1_##name, \
			   #name, RINGTRACE_KIND_SUM, title, unit)
#define ringtrace_count(provider, name, amount) \
	ringtrace_count_(&ringtrace_##provider##_1_##name, amount)

/* A double that starts at 0, shown as it stands at the end of each interval. */
#define RINGTRACE_GAUGE(provider, name, title, unit)                                           \
	RINGTRACE_COUNTER_(ringtrace_##provider##_3_provider, ringtrace_##provider##_2_##name, \
			   #name, RINGTRACE_KIND_GAUGE, title, unit)
#define ringtrace_gauge_set(provider, name, value) \
	ringtrace_gauge_set_(&ringtrace_##provider##_2_##name, value)
#define ringtrace_gauge_add(provider, name, change) \
	ringtrace_gauge_add_(&ringtrace_##provider##_2_##name, change)

#include "ringtrace_macros.h"

#include "ringtrace_alloc.h"
#include "ringtrace_dynamic.h"
#include "ringtrace_flight.h"
#include "ringtrace_listener.h"
#include "ringtrace_runtimes.h"
#include "ringtrace_spans.h"

#ifdef __cplusplus
}
#endif

#endif
