// SPDX-License-Identifier: MIT
/* Counter tracks, from EventCounters (ours and .NET's) and from .NET's meters. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "nettrace/read/values.h"
#include "user/trace/export/chrome.h"

#define MAX_TEXT 256

struct reading {
	char group[MAX_TEXT], name[MAX_TEXT], tags[MAX_TEXT];
	double value, interval;
	bool rate;
};

/* Meters write their numbers as text. */
static double number_of(const struct nt_value *value)
{
	if (value->kind == NT_VALUE_TEXT)
		return *value->text ? strtod(value->text, NULL) : NAN;
	return value->kind == NT_VALUE_F32 || value->kind == NT_VALUE_F64 ? value->f : NAN;
}

static void take_value(void *context, const struct nt_value *value)
{
	const char *key = value->name ?: "",
		   *text = value->kind == NT_VALUE_TEXT ? value->text : "";
	struct reading *reading = context;

	if (!strcmp(key, "Name") || !strcmp(key, "instrumentName"))
		snprintf(reading->name, MAX_TEXT, "%s", text);
	else if (!strcmp(key, "meterName"))
		snprintf(reading->group, MAX_TEXT, "%s", text);
	else if (!strcmp(key, "tags"))
		snprintf(reading->tags, MAX_TEXT, "%s", text);
	else if (!strcmp(key, "IntervalSec"))
		reading->interval = number_of(value);
	else if (!strcmp(key, "Mean") || !strcmp(key, "Increment") || !strcmp(key, "lastValue") ||
		 !strcmp(key, "value"))
		reading->value = number_of(value);
	reading->rate |= !strcmp(key, "Increment");
}

bool rt_chrome_is_counter(const struct nt_read_schema *schema)
{
	return !strcmp(schema->name, "EventCounters") ||
	       (!strcmp(schema->provider, "System.Diagnostics.Metrics") &&
		strstr(schema->name, "ValuePublished"));
}

int rt_chrome_counter(struct rt_chrome *chrome, const struct nt_read_event *event,
		      struct rt_chrome_place place)
{
	const char *provider = event->schema->provider;
	struct reading reading = { .value = NAN };
	char *track;

	nt_read_values(event, &chrome->scratch, take_value, &reading);
	if (reading.rate)
		reading.value /= reading.interval;
	if (!*reading.name || !isfinite(reading.value))
		return false;
	if (asprintf(&track, "%s/%s%s%s", *reading.group ? reading.group : provider, reading.name,
		     *reading.tags ? " " : "", reading.tags) < 0)
		return -ENOMEM;
	rt_chrome_row(chrome, 'C', place, provider, track);
	rt_json_object(chrome->json, "args");
	rt_json_float(chrome->json, reading.rate ? "per second" : "value", reading.value, false);
	rt_chrome_end_row(chrome, true);
	free(track);
	return true;
}
