// SPDX-License-Identifier: MIT
#include "user/trace/model/period.h"

#include <sys/param.h>

#include "user/base/cursor.h"
#include "user/trace/model/trace.h"

#define KEYWORDS_TAG 0x7472 /* in the upper half; the period is the lower */

uint32_t rt_header_period(const struct nt_read_header *header)
{
	uint64_t hz = nt_header_number(header, "ringtrace.SampleHz");
	uint64_t period = nt_header_number(header, "ExpectedCPUSamplingRate");

	if (hz && hz <= RT_SECOND)
		return RT_SECOND / hz;
	return period <= RT_SECOND ? period : 0;
}

uint32_t rt_schema_period(const struct nt_read_schema *schema, uint32_t otherwise)
{
	return schema->keywords >> 32 == KEYWORDS_TAG ? (uint32_t)schema->keywords : otherwise;
}

/* Only the runtime leaves that schema without fields. */
static bool is_dotnet_sample(const struct nt_read_schema *schema)
{
	return schema->supplied && !schema->id && rt_event_role(schema) == RT_ROLE_THREAD_SAMPLE;
}

static int measure(struct nt_reader *reader, uint32_t *period)
{
	rt_map(uint64_t) latest = { 0 }; /* by thread */
	const struct nt_read_event *event;
	uint64_t sum = 0, gaps = 0;
	int index = 0;

	while ((event = nt_reader_next(reader))) {
		uint64_t *time, gap;

		if (!is_dotnet_sample(event->schema))
			continue;
		index = rt_trace_intern(rt_map_dict(&latest), &event->thread->tid,
					sizeof(event->thread->tid));
		if (index < 0)
			break;
		time = rt_map_at(&latest, index);
		gap = event->time - *time;
		if (*time && gap <= (uint64_t)RT_DOTNET_SLACK * *period) {
			sum += gap;
			gaps++;
		}
		*time = event->time;
	}
	rt_dict_free(&latest.dict);
	if (gaps)
		*period = MIN(MAX(*period, sum / gaps), RT_SECOND);
	return MIN(index, 0);
}

int rt_measure_period(struct rt_input *input)
{
	struct rt_input *again = NULL;
	int err = input->header.late_names ? rt_input_again(input, &again) : 0;

	if (again && !err)
		err = rt_input_open(again) ? measure(again->reader, &input->period)
					   : again->status.error;
	rt_input_free(again);
	return err;
}

/* Above 1,000 Hz most values are 0 and the others make up for them, but every sample must show. */
uint32_t rt_value_period(const struct nt_read_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	uint64_t ms = rt_take_varuint(&in);

	return in.failed ? RT_DEFAULT_PERIOD : MIN(ms, RT_SECOND / RT_MS) * RT_MS ?: 1;
}

uint64_t rt_period_as_keywords(uint32_t period)
{
	return (uint64_t)KEYWORDS_TAG << 32 | period;
}
