/* SPDX-License-Identifier: MIT */
/* A payload's way from a ring, where text is UTF-8, to NetTrace, where it is UTF-16. */
#pragma once

#include "ring/layout.h"
#include "user/protocol/records/schema.h"

/* A ring's largest payload, with all of it text, and what copies in whole steps add. */
#define RT_TRANSCODED_ROOM (2 * (RING_MAX_PAYLOAD + RING_OVERRUN))

/*
 * Returns the size, or -1 if the payload does not fit @layout. @in must be readable for
 * RING_OVERRUN bytes more. Its writer may still change it, and the result then fits all the same.
 */
long rt_transcode(const struct rt_layout *layout, const uint8_t *in, size_t size,
		  uint8_t out[RT_TRANSCODED_ROOM]);
