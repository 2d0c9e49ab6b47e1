// SPDX-License-Identifier: MIT
/* What an output writes at the start of a segment: the header, and the schemas so far. */
#include <stdio.h>

#include "nettrace/write/definitions.h"
#include "user/base/system.h"
#include "user/session/outputs/output.h"

/* Asked anew for each segment, as the date may be set during the months of a session. */
static struct timespec utc_of(uint64_t time)
{
	uint64_t utc = rt_time(CLOCK_REALTIME), ns = utc - (rt_now() - time);

	return (struct timespec){ (time_t)(ns / RT_SECOND), (long)(ns % RT_SECOND) };
}

void rt_preamble_put(struct rt_buffer *out, const struct rt_feed *feed,
		     const struct rt_preamble *preamble)
{
	struct nt_key keys[feed->key_count + 2 + preamble->key_count];
	/* TraceEvent ignores a sample that is as old as the start. */
	struct nt_header header = { .start = preamble->boundary.time - 1, .keys = keys };
	char number[24], before[24];

	snprintf(number, sizeof(number), "%lu", preamble->number);
	snprintf(before, sizeof(before), "%lu", preamble->before);
	for (size_t i = 0; i < feed->key_count; i++)
		keys[header.key_count++] = feed->keys[i];
	keys[header.key_count++] = (struct nt_key){ "ringtrace.Segment", number };
	keys[header.key_count++] = (struct nt_key){ "ringtrace.Before", before };
	for (size_t i = 0; i < preamble->key_count; i++)
		keys[header.key_count++] = preamble->keys[i];
	header.start_utc = utc_of(header.start);
	nt_put_header(out, &header);
	out->failed |= feed->schemas.failed;
	if (preamble->boundary.schemas)
		rt_put(out, feed->schemas.data, preamble->boundary.schemas);
}
