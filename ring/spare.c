// SPDX-License-Identifier: MIT
#include "ring/spare.h"

#include "user/base/system.h"

static bool has_room(const struct ring *ring, uint64_t head, size_t length)
{
	size_t note = ring_record_length(RING_SPARE_NOTE);
	uint64_t end = length > note ? ring_advance(ring, head, length) + note : head + length;

	/* The acquire pairs with ring_read_release(). */
	return length <= ring->max_length &&
	       !ring_before(ring_room_end(rt_atomic_load(&ring->control->tail, ACQUIRE)), end);
}

bool ring_spare_append(struct ring_writer *writer, uint16_t schema,
		       const struct ring_message *message)
{
	struct ring ring = ring_set_ring(&writer->set, writer->set.shape.cpus);
	size_t length = ring_record_length(message->size);
	uint64_t head;

	do {
		head = rt_atomic_load(&ring.control->head, RELAXED);
		if (has_room(&ring, head, length))
			continue;
		rt_bell_arm(&ring.control->waiting);
		rt_bell_ring(writer->bell);
		if (!has_room(&ring, head, length))
			return false;
	} while (!ring_try_append(&ring, head, schema, message));
	if (ring_before(rt_atomic_load(&ring.control->limit, RELAXED), head + length))
		rt_bell_ring(writer->bell);
	return true;
}
