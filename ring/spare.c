// SPDX-License-Identifier: MIT
#include "ring/spare.h"

#include <string.h>

#include "ring/system.h"

static bool has_room(const struct ring *ring, uint64_t head, size_t length)
{
	size_t note = ring_record_length(RING_SPARE_NOTE);
	uint64_t end = length > note ? ring_advance(ring, head, length) + note : head + length;

	/* The acquire pairs with ring_read_release(). */
	return length <= ring->max_length &&
	       !ring_before(ring_room_end(ring_load(&ring->control->tail, ACQUIRE)), end);
}

bool ring_spare_append(struct ring_writer *writer, uint16_t schema,
		       const struct ring_message *message)
{
	struct ring ring = ring_set_ring(&writer->set, writer->set.shape.cpus);
	uint64_t tag = ring_tag(message->tid, message->size) | schema;
	uint64_t head = ring_load(&ring.control->head, RELAXED);
	size_t length = ring_record_length(message->size);
	struct ring_record *record;
	uint8_t *at;

	do {
		if (has_room(&ring, head, length))
			continue;
		ring_bell_arm(&ring.control->waiting);
		ring_bell_ring(writer->bell);
		if (!has_room(&ring, head, length))
			return false;
	} while (!__atomic_compare_exchange_n(&ring.control->head, &head,
					      ring_advance(&ring, head, length), true,
					      __ATOMIC_RELEASE, __ATOMIC_RELAXED));
	record = ring_record_at(&ring, head);
	ring_store(&record->tag, tag | RING_TAG_PENDING, RELAXED);
	__atomic_thread_fence(__ATOMIC_RELEASE); /* the tag comes first, for skip_gap() */
	record->stamp = message->stamp;
	at = record->payload;
	for (size_t i = 0; i < message->count; i++)
		at = mempcpy(at, message->pieces[i].iov_base, message->pieces[i].iov_len);
	ring_store(&record->tag, tag, RELEASE); /* to ring_read_next() */
	if (ring_before(ring_load(&ring.control->limit, RELAXED), head + length))
		ring_bell_ring(writer->bell);
	return true;
}
