/* SPDX-License-Identifier: MIT */
/* A session whose events the program pulls itself, with the functions of ringtrace_reader.h. */
#ifndef RINGTRACE_H
#error "include <ringtrace.h>"
#endif

struct ringtrace_listener;

/*
 * As ringtrace_session_start(), but @options, which may be NULL, name no output. Hand @listener to
 * ringtrace_reader_open_listener(). @session, if not NULL, lets any thread stop it: the reader then
 * gives the events that are left, and ends.
 */
RINGTRACE_API_ int ringtrace_listener_start(const struct ringtrace_options *options,
					    struct ringtrace_listener **listener,
					    struct ringtrace_session **session);
