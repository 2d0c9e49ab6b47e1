/* SPDX-License-Identifier: MIT */
/*
 * ringtrace: typed events and CPU samples, into NetTrace.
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

#define RINGTRACE_VERSION "0.1.0"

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
	const char *output;    /* a path, in which {pid} and {time} expand, or "-" */
	const char *providers; /* "Name:keywords:level,..." with '*'; default all */
	uint32_t sample_hz;    /* CPU samples a second; default none */
	uint32_t buffer_mb;    /* ceiling on the rings in all; default 4 per CPU */
	uint32_t on_full;      /* enum ringtrace_on_full */
	uint32_t wait_ms;      /* the longest that one emit waits for room; default 1000 */
	uint64_t duration_ms;  /* the session ends by itself after this */
	uint32_t unwind;       /* enum ringtrace_unwind */
	uint32_t off_cpu;      /* 1 records the time that threads are blocked, too */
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
 * replace both. @options may be NULL. Further calls do nothing until ringtrace_shutdown().
 */
RINGTRACE_API_ int ringtrace_init(const struct ringtrace_options *options);

/*
 * Returns once all that was emitted before is written, or with -ETIMEDOUT after 2 s. For use
 * before _exit(), exec or abort(). Under a recorder there is no need, and it returns at once.
 */
RINGTRACE_API_ int ringtrace_flush(void);

/* Stops every session, as exit() does, and returns the first error that any of them met. */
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

#define RINGTRACE_PROVIDER(provider, name)                                   \
	static const struct ringtrace_provider ringtrace_provider_##provider \
		__attribute__((unused)) = { sizeof(struct ringtrace_provider), name }

/*
 * RINGTRACE_EVENT(provider, name, id, level, keywords, (type, field)...)
 *
 * Types: i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 bool ptr; str (UTF-8 or NULL); guid (a pointer to
 * 16 bytes); bytes, and i8_array to f64_array (a pointer and a count).
 */
#define RINGTRACE_EVENT(provider, name, id, level, ...)                                         \
	RINGTRACE_EVENT_(ringtrace_provider_##provider, ringtrace_##provider##_0_##name, #name, \
			 id, level, __VA_ARGS__)

/* Whether any session takes the event: one load. */
#define ringtrace_enabled(provider, name) RINGTRACE_ENABLED_(ringtrace_##provider##_0_##name)

/* ringtrace_emit(provider, name, arguments...). They are not evaluated while the event is off. */
#define ringtrace_emit(provider, ...) RINGTRACE_EMIT_(ringtrace_##provider##_0_##__VA_ARGS__, 0)

#include "ringtrace_macros.h"

#ifdef __cplusplus
}
#endif

#endif
