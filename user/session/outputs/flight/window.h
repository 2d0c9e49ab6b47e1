/* SPDX-License-Identifier: MIT */
/* The latest part of a stream, as pieces that each begin at a boundary. For the flusher's thread.
 */
#pragma once

#include "user/base/fifo.h"
#include "user/session/outputs/output.h"

/* Never changes once it is closed. */
struct rt_piece {
	uint32_t users;
	size_t size, mapped;
	struct rt_boundary boundary; /* where it begins */
	uint64_t end;
	uint8_t bytes[];
};

typedef rt_vector(struct rt_piece *) rt_pieces;

/* Set the limits, and leave the rest zero. */
struct rt_window {
	uint64_t most_ns, most_bytes; /* the first may be 0, for any */
	rt_fifo(struct rt_piece *) closed;
	struct rt_piece *open; /* NULL until a block follows the last boundary */
	uint64_t bytes;
	bool overflowed; /* the size has cost it a piece that the time would have kept */
	bool broken;	 /* memory ran out, so nothing is kept until the next boundary */
};

/* @boundary is the latest. */
void rt_window_add(struct rt_window *window, struct rt_boundary boundary, const void *block,
		   size_t size);
struct rt_due rt_window_due(const struct rt_window *window);
/*
 * At a boundary: closes the open piece, and lets go of what has aged out. False if memory has
 * run out since the last, which has emptied the window.
 */
bool rt_window_close_piece(struct rt_window *window, uint64_t time);
/* Appends pointers to the closed pieces, each to be released. */
void rt_window_share(const struct rt_window *window, rt_pieces *pieces);
void rt_window_free(struct rt_window *window);

/* For any thread. */
void rt_piece_release(struct rt_piece *piece);
