// SPDX-License-Identifier: MIT
/* A counter's report, laid out as .NET's EventCounters are. Tools drop any other in silence. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "nettrace/format.h"
#include "user/base/system.h"
#include "user/library/counters/counter.h"
#include "user/library/events/registry.h"

/* Far from the ids that programs choose. Each layout needs its own. */
#define GAUGE_ID 65000
#define SUM_ID 65001
#define MAX_TEXT 500

/* clang-format off */
#define FIELD(type, name) { #name, RINGTRACE_TYPE_##type }
#define FIELDS(...) {										\
	{ "", NT_OBJECT }, { "Payload", NT_OBJECT }, FIELD(STR, Name), FIELD(STR, DisplayName),	\
	__VA_ARGS__, FIELD(F32, IntervalSec), FIELD(STR, Series), FIELD(STR, CounterType),	\
	FIELD(STR, Metadata), FIELD(STR, DisplayUnits), { 0 } }
/* clang-format on */

static const struct ringtrace_field gauge_fields[] =
	FIELDS(FIELD(F64, Mean), FIELD(F64, StandardDeviation), FIELD(I32, Count), FIELD(F64, Min),
	       FIELD(F64, Max));
static const struct ringtrace_field sum_fields[] =
	FIELDS(FIELD(STR, DisplayRateTimeScale), FIELD(F64, Increment));

uint16_t rt_counter_publish(const struct rt_counter *counter, unsigned slot)
{
	bool sum = counter->kind == RINGTRACE_KIND_SUM;
	struct ringtrace_provider provider = { sizeof(provider), counter->provider };
	struct ringtrace_declaration declaration = {
		.provider = &provider,
		.name = "EventCounters",
		.id = sum ? SUM_ID : GAUGE_ID,
		.fields = sum ? sum_fields : gauge_fields,
	};

	return rt_events_publish(slot, &declaration);
}

static uint8_t *put_text(uint8_t *at, const char *text)
{
	at = mempcpy(at, text, MIN(strlen(text), MAX_TEXT));
	*at = 0;
	return at + 1;
}

#define put_number(at, type, value) mempcpy(at, &(type){ value }, sizeof(type))

size_t rt_counter_pack(uint8_t out[RT_COUNTER_PAYLOAD], const struct rt_counter *counter,
		       double value, uint64_t elapsed_ns, uint32_t interval_ms)
{
	bool sum = counter->kind == RINGTRACE_KIND_SUM;
	uint8_t *at = put_text(put_text(out, counter->name), counter->title);

	if (sum)
		at = put_text(at, "");
	at = put_number(at, double, value);
	if (!sum) {
		at = put_number(at, double, 0);
		at = put_number(at, int32_t, 1);
		at = put_number(at, double, value);
		at = put_number(at, double, value);
	}
	at = put_number(at, float, (float)elapsed_ns / RT_SECOND);
	at += sprintf((char *)at, "Interval=%u", interval_ms) + 1;
	at = put_text(at, sum ? "Sum" : "Mean");
	at = put_text(at, "");
	return put_text(at, counter->unit) - out;
}
