/* SPDX-License-Identifier: MIT */
/* All of a session's outputs, as one. A zeroed one is empty. */
#pragma once

#include "user/session/outputs/output.h"

struct rt_outputs {
	struct rt_feed feed;
	struct rt_output *first;
	bool live; /* any of them is */
};

/* Takes over @output. */
void rt_outputs_add(struct rt_outputs *outputs, struct rt_output *output);
/* An nt_output_fn. */
void rt_outputs_write(void *outputs, const void *block, size_t size,
		      const struct nt_totals *totals);

/* The soonest that any of them wants a boundary. */
struct rt_due rt_outputs_due(struct rt_outputs *outputs);
/* The writer has made one at @time. */
void rt_outputs_boundary(struct rt_outputs *outputs, uint64_t time);

/* Moves bytes along without waiting. Returns how soon it wants to be called again. */
uint64_t rt_outputs_pump(struct rt_outputs *outputs);
/* Waits a moment for readers to take more. Returns whether one did. */
bool rt_outputs_feed(struct rt_outputs *outputs);
bool rt_outputs_busy(const struct rt_outputs *outputs);
/* The first one's error, if all have failed for good. */
int rt_outputs_error(const struct rt_outputs *outputs);

/* After the last boundary: waits for them, and closes them. Returns the first error of any. */
int rt_outputs_close(struct rt_outputs *outputs);
/* Closes and frees them at once, before any block. */
void rt_outputs_abandon(struct rt_outputs *outputs);
void rt_outputs_free(struct rt_outputs *outputs);

static inline bool rt_is_due(struct rt_due due, uint64_t time)
{
	return due.time <= time || !due.room;
}
