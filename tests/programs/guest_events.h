/* SPDX-License-Identifier: MIT */
/* Included by several programs and shared objects. */
#pragma once

#include <ringtrace.h>
#include <stdio.h>
#include <stdlib.h>

RINGTRACE_PROVIDER(guest, "Test-Guest");
RINGTRACE_EVENT(guest, tick, 1, RINGTRACE_INFO, 0x1, (u64, n), (u32, who));
RINGTRACE_EVENT(guest, note, 2, RINGTRACE_WARNING, 0x2, (str, text));

#define EXPECT(condition)                                                                   \
	do {                                                                                \
		if (!(condition)) {                                                         \
			fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
			_Exit(EXIT_FAILURE);                                                \
		}                                                                           \
	} while (0)
