// SPDX-License-Identifier: MIT
#include "ring/backlog.h"

#include <sys/param.h>

uint64_t ring_backlog(const struct ring_reader *reader)
{
	struct ring_reader scout = *reader;

	ring_read_begin(&scout, false);
	return ring_distance(&scout.ring, scout.tail, scout.head);
}

uint64_t ring_backlog_time(const struct ring_reader *reader, const struct ring_span *span,
			   uint64_t bytes, uint64_t until)
{
	struct ring_reader scout = *reader;
	uint64_t passed = 0;

	ring_read_begin(&scout, false);
	while (ring_before(scout.next, scout.head)) {
		const struct ring_record *record = ring_record_at(&scout.ring, scout.next);
		uint64_t tag = rt_atomic_load(&record->tag, ACQUIRE);
		size_t length = ring_record_length(ring_tag_size(tag));

		if (!tag || length > scout.ring.max_length)
			break;
		passed += length;
		if (passed > bytes && !(tag & (RING_TAG_PENDING | RING_TAG_READ)))
			return MIN(until, ring_span_ns(span, record->stamp));
		__builtin_prefetch((const uint8_t *)record + 1024);
		scout.next = ring_advance(&scout.ring, scout.next, length);
	}
	return until;
}
