/* SPDX-License-Identifier: MIT */
/*
 * For allocators and runtimes that `record --alloc` and `--exceptions` cannot see into. These calls
 * do nothing unless a session has that option. They are async-signal-safe, and read a string only
 * if they write it. A string may be NULL, and is cut at 4,096 bytes.
 */
#ifndef RINGTRACE_H
#error "include <ringtrace.h>"
#endif

/* The usual mean of the bytes between two samples. */
#define RINGTRACE_ALLOC_BYTES (512 << 10)

/* Call it for every block, before another thread can free it; it picks the samples. */
RINGTRACE_API_ void ringtrace_allocated(const void *block, size_t size, const char *type);
/* Before the address is handed out again. One that was never reported is ignored. */
RINGTRACE_API_ void ringtrace_freed(const void *block);
/* The same for every block that starts in a range, as when an arena is reset. */
RINGTRACE_API_ void ringtrace_freed_range(const void *start, size_t size);

RINGTRACE_API_ void ringtrace_thrown(const char *type, const char *message);
RINGTRACE_API_ void ringtrace_rethrown(const char *type, const char *message);
RINGTRACE_API_ void ringtrace_caught(const char *type, const char *message);
