/* SPDX-License-Identifier: MIT */
/* Messages for the user: one line each, with the cause and the remedy. */
#pragma once

#include "user/include/ringtrace.h"

#define RT_LOG_SIZE 1024

/* Who takes the lines, on any thread. Set it before the first session starts. */
extern void (*rt_log_handler)(int level, const char *message);

void rt_log(int level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Logs an error and yields @err. */
#define rt_fail(err, ...) (rt_log(RINGTRACE_ERROR, __VA_ARGS__), (err))

/* The text of a negative errno. Unlike strerror(), it takes no lock. */
const char *rt_strerror(int err);
