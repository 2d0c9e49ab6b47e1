// SPDX-License-Identifier: MIT
#include "user/analysis/date.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "ring/system.h"
#include "user/base/words.h"

#define MAX_SECONDS 9000000000 /* that 64 bits of nanoseconds hold */

bool rt_date_parse(const char *text, time_t (*unzoned)(struct tm *), int64_t *ns)
{
	struct tm date = { .tm_isdst = -1 }, zone = { 0 };
	struct rt_word seconds = rt_word("0");
	int64_t rest;
	time_t minute;

	text = strptime(text, " %Y-%m-%d", &date);
	if (text && *text)
		text = strptime(text + (toupper((unsigned char)*text) == 'T'), " %H:%M", &date);
	if (text && *text == ':') {
		seconds = (struct rt_word){ text + 1, strspn(text + 1, "0123456789.") };
		text = seconds.text + seconds.length;
	}
	if (!text || !rt_word_ns(seconds, &rest) || (uint64_t)rest >= 61 * RING_SECOND)
		return false;
	if (!rt_word(text).length)
		minute = unzoned(&date);
	else if (rt_word_in(rt_word(text), "z,utc") ||
		 ((text = strptime(text, " %z ", &zone)) && !*text))
		minute = timegm(&date) - zone.tm_gmtoff;
	else
		return false;
	*ns = MIN(MAX(minute, 0), MAX_SECONDS) * RING_SECOND + rest;
	return true;
}
