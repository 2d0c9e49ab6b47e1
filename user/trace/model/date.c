// SPDX-License-Identifier: MIT
#include "user/trace/model/date.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "user/base/strview.h"
#include "user/base/system.h"

#define MAX_SECONDS 9000000000 /* that 64 bits of nanoseconds hold */

/* mktime() and timegm() move a time that does not exist to one that does. */
static bool convert(struct tm date, time_t (*to_seconds)(struct tm *), time_t *seconds)
{
	struct tm moved = date;
	time_t result = to_seconds(&moved);

	if (moved.tm_mday != date.tm_mday || moved.tm_hour != date.tm_hour ||
	    moved.tm_min != date.tm_min)
		return false;
	*seconds = result;
	return true;
}

static enum rt_date_fault convert_local(struct tm date, time_t *seconds)
{
	time_t standard, summer;
	bool in_standard, in_summer;

	date.tm_isdst = 0;
	in_standard = convert(date, mktime, &standard);
	date.tm_isdst = 1;
	in_summer = convert(date, mktime, &summer);
	if (!in_standard && !in_summer)
		return RT_DATE_NONEXISTENT;
	*seconds = in_standard ? standard : summer;
	return in_summer && summer != *seconds ? RT_DATE_AMBIGUOUS : RT_DATE_SOUND;
}

enum rt_date_fault rt_date_parse(const char *text, bool local, int64_t *ns)
{
	enum rt_date_fault fault = RT_DATE_SOUND;
	struct rt_strview seconds = rt_strview("0");
	struct tm date = { 0 }, zone = { 0 };
	time_t minute = 0;
	int64_t rest;

	/* 26-11-01 may begin with its year or its day. */
	text = rt_strview_digits(rt_strview(text)) == 4 ? strptime(text, " %Y-%m-%d", &date) : NULL;
	if (text && *text)
		text = strptime(text + (toupper((unsigned char)*text) == 'T'), " %H:%M", &date);
	if (text && *text == ':') {
		seconds = (struct rt_strview){ text + 1, strspn(text + 1, "0123456789.") };
		text = seconds.text + seconds.length;
	}
	if (!text || !rt_strview_ns(seconds, &rest) || (uint64_t)rest >= 61 * RT_SECOND)
		return RT_DATE_MALFORMED;
	if (!rt_strview_in(rt_strview(text), ",z,utc") && *(strptime(text, " %z ", &zone) ?: text))
		return RT_DATE_MALFORMED;
	if (local && !rt_strview(text).length)
		fault = convert_local(date, &minute);
	else if (!convert(date, timegm, &minute))
		fault = RT_DATE_NONEXISTENT;
	*ns = MIN(MAX(minute - zone.tm_gmtoff, 0), MAX_SECONDS) * RT_SECOND + rest;
	return fault;
}
