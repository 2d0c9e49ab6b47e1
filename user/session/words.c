// SPDX-License-Identifier: MIT
/* ASCII only, so that the program's locale changes nothing. */
#include "user/session/words.h"

#include <string.h>

#define SPACE " \t\r\n"

static struct rt_word trim(const char *text, const char *end)
{
	while (text < end && strchr(SPACE, *text))
		text++;
	while (text < end && strchr(SPACE, end[-1]))
		end--;
	return (struct rt_word){ text, end - text };
}

struct rt_word rt_word(const char *text)
{
	return trim(text, text + strlen(text));
}

struct rt_word rt_word_split(struct rt_word *rest, const char *separators)
{
	const char *start = rest->text, *end = start + rest->length, *at = start;

	for (bool quoted = false; at < end && (quoted || !strchr(separators, *at)); at++)
		quoted ^= *at == '"';
	*rest = trim(at + (at < end), end);
	return trim(start, at);
}

static bool same_letter(char a, char b)
{
	return a == b || ((a ^ b) == 0x20 && (a | 0x20) >= 'a' && (a | 0x20) <= 'z');
}

static bool same_word(struct rt_word a, struct rt_word b)
{
	for (size_t i = 0; i < a.length && i < b.length; i++)
		if (!same_letter(a.text[i], b.text[i]))
			return false;
	return a.length == b.length;
}

bool rt_word_in(struct rt_word word, const char *list)
{
	for (struct rt_word rest = rt_word(list); rest.length;)
		if (same_word(rt_word_split(&rest, ","), word))
			return true;
	return false;
}

bool rt_word_matches(struct rt_word pattern, const char *text)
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

static uint64_t unit_factor(struct rt_word word, const struct rt_unit *unit)
{
	while (unit->names && !rt_word_in(word, unit->names))
		unit++;
	return unit->factor;
}

bool rt_word_quantity(struct rt_word word, const struct rt_unit *units, uint64_t *value)
{
	const char *at = word.text, *end = at + word.length;
	uint64_t number = 0, divisor = 0, digits = 0, factor;

	for (; at < end && digits < 18; at++) {
		if (*at == '.' && !divisor) {
			divisor = 1;
		} else if (*at >= '0' && *at <= '9') {
			number = number * 10 + (*at - '0');
			divisor *= 10;
			digits++;
		} else {
			break;
		}
	}
	factor = unit_factor(trim(at, end), units);
	if (!digits || !factor || __builtin_mul_overflow(number, factor, value))
		return false;
	*value /= divisor ?: 1;
	return *value || !number;
}

bool rt_word_ms(struct rt_word rest, uint64_t *ms)
{
	static const struct rt_unit units[] = {
		{ "ms", 1 },
		{ ",s,sec,secs,second,seconds", 1000 },
		{ "m,min,mins,minute,minutes", 60000 },
		{ "h,hour,hours", 3600000 },
		{ "d,day,days", 86400000 },
		{ 0 },
	};
	uint64_t parts[4], scale = 1;
	size_t count = 0;

	while (rest.length && count < 4)
		if (!rt_word_quantity(rt_word_split(&rest, ":"), units, &parts[count]) ||
		    parts[count++] > RT_MAX_MS)
			return false;
	*ms = 0;
	for (size_t i = 0; i < count; scale *= i++ < 2 ? 60 : 24)
		*ms += parts[count - 1 - i] * scale;
	return !rest.length && *ms && *ms <= RT_MAX_MS;
}

bool rt_word_bytes(struct rt_word word, uint64_t *bytes)
{
	static const struct rt_unit units[] = {
		{ "b", 1 },
		{ "k,kb,kib", 1 << 10 },
		{ "m,mb,mib", 1 << 20 },
		{ "g,gb,gib", 1 << 30 },
		{ "t,tb,tib", 1ull << 40 },
		{ 0 },
	};

	return rt_word_quantity(word, units, bytes) && *bytes && *bytes <= INT64_MAX;
}

bool rt_word_switch(struct rt_word word, bool *on)
{
	*on = rt_word_in(word, "1,yes,on,true");
	return *on || rt_word_in(word, "0,no,off,false");
}
