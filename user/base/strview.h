/* SPDX-License-Identifier: MIT */
/*
 * String views, for taking typed text apart in place, and the one reading of times, sizes and
 * switches that all options share. Space around a word, and its case, do not count.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rt_strview {
	const char *text;
	size_t length;
};

#define RT_WORDS_FOR_YES "1,yes,on,true"
#define RT_WORDS_FOR_NO "0,no,off,false"

/* For printf("%.*s"). */
#define RT_STRVIEW(word) (int)(word).length, (word).text

struct rt_strview rt_strview(const char *text);
/* Removes and returns what precedes the first of @separators outside a pair of quotes. */
struct rt_strview rt_strview_split(struct rt_strview *rest, const char *separators);
/* @list has commas between its words, and one at its start if it includes the empty word. */
bool rt_strview_in(struct rt_strview word, const char *list);
/* Whether @text fits @pattern, in which '*' stands for anything. */
bool rt_strview_matches(struct rt_strview pattern, const char *text);
/* Likewise for any of @patterns, which have commas between them. */
bool rt_strview_any_matches(const char *patterns, const char *text);

struct rt_unit {
	const char *names; /* for rt_strview_in() */
	uint64_t factor;
};

/* A decimal number, perhaps with a fraction, times its unit. @units ends with a zeroed one. */
bool rt_strview_quantity(struct rt_strview word, const struct rt_unit *units, uint64_t *value);

/* How many digits it starts with. */
size_t rt_strview_digits(struct rt_strview word);
/* A number with no unit. */
bool rt_strview_is_bare(struct rt_strview word);
/* Such as 6m or 6M, which may be minutes, months or megabytes. */
bool rt_strview_is_in_m(struct rt_strview word);
/* Such as 1.500MB, which is 1,500 MB in much of the world. */
bool rt_strview_may_be_thousands(struct rt_strview word);

#define RT_MAX_MS (3650 * 86400000ull)
/* For the message of a refusal. */
#define RT_TIME_FORMS "500ms, 30s, 6min, 1h30min, 01:30:00, 7d, 1w or 6mo"
#define RT_SIZE_FORMS "500MB, 1500MB or 1.5GB"

/*
 * A time: "30" in seconds, "1.5ms", "1m30s", "1w", "6mo" (twelfths of 365 days), or
 * [[dd:]hh:]mm:ss. What has two readings, such as "6M" or "1h30", is refused.
 */
bool rt_strview_ns(struct rt_strview word, int64_t *ns);
/* Likewise, from 1 ms to RT_MAX_MS, but not mm:ss. */
bool rt_strview_ms(struct rt_strview word, uint64_t *ms);
/* Likewise, for an age past which data is deleted: neither "7" nor "6m" will do. */
bool rt_strview_age(struct rt_strview word, uint64_t *ms);
/* A size with its unit, in powers of 1024, and not 0. */
bool rt_strview_bytes(struct rt_strview word, uint64_t *bytes);
bool rt_strview_switch(struct rt_strview word, bool *on);
