// SPDX-License-Identifier: MIT
/* ASCII only, so that the program's locale changes nothing. */
#include "user/base/strview.h"

#include <string.h>

#define SPACE " \t\r\n"
#define DIGITS "0123456789"
#define SECOND 1000000000ull
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define YEAR (365 * DAY)

static struct rt_strview trim(const char *text, const char *end)
{
	while (text < end && strchr(SPACE, *text))
		text++;
	while (text < end && strchr(SPACE, end[-1]))
		end--;
	return (struct rt_strview){ text, end - text };
}

struct rt_strview rt_strview(const char *text)
{
	return trim(text, text + strlen(text));
}

struct rt_strview rt_strview_split(struct rt_strview *rest, const char *separators)
{
	const char *start = rest->text, *end = start + rest->length, *at = start;

	for (; at < end && !strchr(separators, *at); at++)
		if (*at == '"')
			at = memchr(at + 1, '"', end - at - 1) ?: at;
	*rest = trim(at + (at < end), end);
	return trim(start, at);
}

static bool same_letter(char a, char b)
{
	return a == b || ((a ^ b) == 0x20 && (a | 0x20) >= 'a' && (a | 0x20) <= 'z');
}

static bool same_word(struct rt_strview a, struct rt_strview b)
{
	for (size_t i = 0; i < a.length && i < b.length; i++)
		if (!same_letter(a.text[i], b.text[i]))
			return false;
	return a.length == b.length;
}

bool rt_strview_in(struct rt_strview word, const char *list)
{
	for (struct rt_strview rest = rt_strview(list); rest.length;)
		if (same_word(rt_strview_split(&rest, ","), word))
			return true;
	return false;
}

bool rt_strview_matches(struct rt_strview pattern, const char *text)
{
	const char *at = pattern.text, *end = at + pattern.length, *star = NULL, *resume = NULL;

	while (*text || at < end) {
		if (at < end && *at == '*') {
			star = ++at;
			resume = text;
		} else if (at < end && *text && same_letter(*at, *text)) {
			at++;
			text++;
		} else if (star && *resume) {
			at = star;
			text = ++resume;
		} else {
			return false;
		}
	}
	return true;
}

bool rt_strview_any_matches(const char *patterns, const char *text)
{
	for (struct rt_strview rest = rt_strview(patterns); rest.length;)
		if (rt_strview_matches(rt_strview_split(&rest, ","), text))
			return true;
	return false;
}

static uint64_t unit_factor(struct rt_strview word, const struct rt_unit *unit)
{
	while (unit->names && !rt_strview_in(word, unit->names))
		unit++;
	return unit->factor;
}

bool rt_strview_quantity(struct rt_strview word, const struct rt_unit *units, uint64_t *value)
{
	const char *at = word.text, *end = at + word.length;
	uint64_t number = 0, divisor = 0, digits = 0, factor;
	__uint128_t product;

	for (; at < end && (digits < 18 || divisor); at++) {
		if (*at == '.' && !divisor) {
			divisor = 1;
		} else if (*at < '0' || *at > '9') {
			break;
		} else if (digits++ < 18) {
			number = number * 10 + (*at - '0');
			divisor *= 10;
		}
	}
	factor = unit_factor(trim(at, end), units);
	product = (__uint128_t)number * factor / (divisor ?: 1);
	*value = product;
	return digits && factor && product <= UINT64_MAX && (product || !number);
}

/* Where the run of characters that are, or are not, in @set ends. */
static const char *skip(const char *at, const char *end, const char *set, bool in_set)
{
	while (at < end && !strchr(set, *at) == !in_set)
		at++;
	return at;
}

size_t rt_strview_digits(struct rt_strview word)
{
	return skip(word.text, word.text + word.length, DIGITS, true) - word.text;
}

bool rt_strview_may_be_thousands(struct rt_strview word)
{
	struct rt_strview whole = rt_strview_split(&word, ".");

	return whole.length && whole.length <= 3 && *whole.text != '0' &&
	       rt_strview_digits(word) == 3;
}

/* @last is the unit before this one. 6M and 1y6m may be months, and 1h30 may be minutes. */
static bool is_ambiguous(struct rt_strview unit, uint64_t last)
{
	if (rt_strview_in(unit, "m"))
		return *unit.text == 'M' ? last > DAY : last == YEAR;
	return !unit.length && last != UINT64_MAX && last != MINUTE;
}

/* Units get smaller from left to right, and a bare number is seconds. */
static bool sum_units(struct rt_strview word, __uint128_t *sum)
{
	static const struct rt_unit units[] = {
		{ "ns,nsec,nanosecond,nanoseconds", 1 },
		{ "us,µs,μs,usec,microsecond,microseconds", 1000 },
		{ "ms,msec,millisecond,milliseconds", 1000000 },
		{ ",s,sec,secs,second,seconds", SECOND },
		{ "m,min,mins,minute,minutes", MINUTE },
		{ "h,hr,hrs,hour,hours", HOUR },
		{ "d,day,days", DAY },
		{ "w,wk,week,weeks", 7 * DAY },
		{ "mo,month,months", YEAR / 12 },
		{ "y,yr,year,years", YEAR },
		{ 0 },
	};
	const char *at = word.text, *end = at + word.length;

	for (uint64_t last = UINT64_MAX, ns; at < end; *sum += ns) {
		const char *name = skip(at, end, DIGITS ".", true);
		const char *next = skip(name, end, DIGITS ".", false);
		struct rt_strview unit = trim(name, next);
		uint64_t factor = unit_factor(unit, units);

		if (factor >= last || is_ambiguous(unit, last) ||
		    !rt_strview_quantity(trim(at, next), units, &ns))
			return false;
		last = factor;
		at = next;
	}
	return word.length;
}

/* [[dd:]hh:]mm:ss. A last colon, and units in the parts, are accepted. */
static bool sum_clock(struct rt_strview rest, __uint128_t *sum)
{
	__uint128_t parts[4] = { 0 };
	uint64_t scale = 1;
	size_t count = 0;

	while (rest.length && count < 4)
		if (!sum_units(rt_strview_split(&rest, ":"), &parts[count++]))
			return false;
	for (size_t i = 0; i < count; scale *= i++ < 2 ? 60 : 24)
		*sum += parts[count - 1 - i] * scale;
	return !rest.length;
}

bool rt_strview_ns(struct rt_strview word, int64_t *ns)
{
	__uint128_t sum = 0;
	bool valid = (memchr(word.text, ':', word.length) ? sum_clock : sum_units)(word, &sum);

	*ns = (int64_t)sum;
	return valid && sum <= INT64_MAX;
}

bool rt_strview_ms(struct rt_strview word, uint64_t *ms)
{
	struct rt_strview rest = word;
	bool has_colon = rt_strview_split(&rest, ":").length < word.length;
	int64_t ns;

	rt_strview_split(&rest, ":");
	/* 01:30 is an hour and a half to some, and 90 seconds to others. */
	*ms = (!has_colon || rest.length) && rt_strview_ns(word, &ns) ? ns / 1000000 : 0;
	return *ms && *ms <= RT_MAX_MS;
}

bool rt_strview_is_bare(struct rt_strview word)
{
	const char *end = word.text + word.length;

	return skip(word.text, end, DIGITS ".", true) == end;
}

bool rt_strview_is_in_m(struct rt_strview word)
{
	const char *end = word.text + word.length;

	return rt_strview_in(trim(skip(word.text, end, DIGITS ".", true), end), "m");
}

bool rt_strview_age(struct rt_strview word, uint64_t *ms)
{
	return rt_strview_ms(word, ms) && !rt_strview_is_bare(word) && !rt_strview_is_in_m(word) &&
	       !rt_strview_may_be_thousands(word);
}

bool rt_strview_bytes(struct rt_strview word, uint64_t *bytes)
{
	static const struct rt_unit units[] = {
		{ "b", 1 },
		{ "k,kb,kib", 1 << 10 },
		{ "m,mb,mib", 1 << 20 },
		{ "g,gb,gib", 1 << 30 },
		{ "t,tb,tib", 1ull << 40 },
		{ 0 },
	};

	return rt_strview_quantity(word, units, bytes) && *bytes && *bytes <= INT64_MAX &&
	       !rt_strview_may_be_thousands(word);
}

bool rt_strview_switch(struct rt_strview word, bool *on)
{
	*on = rt_strview_in(word, RT_WORDS_FOR_YES);
	return *on || rt_strview_in(word, RT_WORDS_FOR_NO);
}
