/* SPDX-License-Identifier: MIT */
/*
 * Records that must be neither dropped nor reordered go to the spare ring, which a flood of events
 * leaves empty. The caller keeps the writer from being closed meanwhile.
 */
#pragma once

#include "ring/append.h"

/* A record up to this size may use room that larger ones leave free. */
#define RING_SPARE_NOTE 16

/* False, with nothing counted, if there is no room. ring_spare_bell() then tells of more. */
bool ring_spare_append(struct ring_writer *writer, uint16_t schema,
		       const struct ring_message *message);

static inline struct ring_control *ring_spare_control(const struct ring_writer *writer)
{
	return &writer->set.controls[writer->set.shape.cpus];
}

static inline uint32_t *ring_spare_bell(const struct ring_writer *writer)
{
	return &ring_spare_control(writer)->waiting;
}
