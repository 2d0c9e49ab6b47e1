// SPDX-License-Identifier: MIT
#include "user/analysis/period.h"

#include <sys/param.h>

#include "nettrace/read/cursor.h"
#include "ring/system.h"

#define KEYWORDS_TAG 0x7472 /* in the upper half; the period is the lower */

uint32_t rt_header_period(const struct nt_read_header *header)
{
	uint64_t hz = nt_header_number(header, "ringtrace.SampleHz");
	uint64_t period = nt_header_number(header, "ExpectedCPUSamplingRate");

	if (hz && hz <= RING_SECOND)
		return RING_SECOND / hz;
	return period <= RING_SECOND ? period : 0;
}

uint32_t rt_schema_period(const struct nt_read_schema *schema, const struct nt_read_header *header)
{
	return schema->keywords >> 32 == KEYWORDS_TAG ? (uint32_t)schema->keywords
						      : rt_header_period(header);
}

/* Above 1,000 Hz most values are 0 and the others make up for them, but every sample must show. */
uint32_t rt_value_period(const struct nt_read_event *event)
{
	struct nt_cursor in = nt_cursor(event->payload, event->size);
	uint64_t ms = nt_take_varuint(&in);

	return in.failed ? RT_DEFAULT_PERIOD : MIN(ms, RING_SECOND / RING_MS) * RING_MS ?: 1;
}

uint64_t rt_period_as_keywords(uint32_t period)
{
	return (uint64_t)KEYWORDS_TAG << 32 | period;
}
