/* SPDX-License-Identifier: MIT */
/* Dates as people type them. One with no meaning, or two, is refused and never guessed at. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum rt_date_fault {
	RT_DATE_SOUND,
	RT_DATE_MALFORMED,
	RT_DATE_NONEXISTENT, /* such as 31 November, or in the hour that daylight saving skips */
	RT_DATE_AMBIGUOUS,   /* in the hour that daylight saving repeats */
};

/* ISO 8601, as `info` prints it, to ns since 1970. Without a zone it is @local time, or UTC. */
enum rt_date_fault rt_date_parse(const char *text, bool local, int64_t *ns);
