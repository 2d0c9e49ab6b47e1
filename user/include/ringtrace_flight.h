/* SPDX-License-Identifier: MIT */
/* The flight recorder. */
#ifndef RINGTRACE_H
#error "include <ringtrace.h>"
#endif

/*
 * Has each flight recorder that takes this program's events, its own or that of `ringtrace record`,
 * save a snapshot with all that was emitted before. Async-signal-safe, and never blocks: the file
 * is written by another thread, which exit() and ringtrace_flush() wait for if it is the program's.
 * Returns -ENOENT if there is no flight recorder, and -EAGAIN within 1 s of a call that succeeded.
 */
RINGTRACE_API_ int ringtrace_snapshot(void);
