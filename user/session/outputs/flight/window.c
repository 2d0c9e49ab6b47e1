// SPDX-License-Identifier: MIT
#include "user/session/outputs/flight/window.h"

#include <sys/mman.h>

/* In a window. With more, less would age out at a time, but each piece repeats the names. */
#define PIECES 8
#define FIRST_SIZE (64 << 10)
/* Bounds what the pieces take beyond their bytes, when other outputs make many boundaries. */
#define PIECE_COST 4096

static struct rt_piece *closed_at(const struct rt_window *window, size_t index)
{
	struct rt_piece **piece = rt_fifo_at(&window->closed, index);

	return piece ? *piece : NULL;
}

void rt_piece_release(struct rt_piece *piece)
{
	if (!__atomic_sub_fetch(&piece->users, 1, __ATOMIC_ACQ_REL))
		munmap(piece, piece->mapped);
}

static void drop(struct rt_window *window, struct rt_piece *piece)
{
	window->bytes -= piece->size + PIECE_COST;
	rt_piece_release(piece);
}

static void drop_oldest(struct rt_window *window)
{
	drop(window, closed_at(window, 0));
	rt_fifo_remove(&window->closed);
}

/* Pages of its own go back to the system at once, and a forked child gets none of them. */
static bool begin_piece(struct rt_window *window, struct rt_boundary boundary)
{
	struct rt_piece *piece =
		mmap(NULL, FIRST_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (piece == MAP_FAILED)
		return false;
	madvise(piece, FIRST_SIZE, MADV_DONTFORK);
	madvise(piece, FIRST_SIZE, MADV_NOHUGEPAGE);
	*piece = (struct rt_piece){ .users = 1, .mapped = FIRST_SIZE, .boundary = boundary };
	window->open = piece;
	window->bytes += PIECE_COST;
	return true;
}

static bool make_room(struct rt_window *window, size_t size)
{
	struct rt_piece *piece = window->open;
	size_t needed = sizeof(*piece) + piece->size + size, mapped = piece->mapped;

	if (needed <= mapped)
		return true;
	while (mapped < needed)
		mapped *= 2;
	piece = mremap(piece, piece->mapped, mapped, MREMAP_MAYMOVE);
	if (piece == MAP_FAILED)
		return false;
	piece->mapped = mapped;
	window->open = piece;
	return true;
}

/* A pass's piece can be larger than the window, and must not leave it empty. */
static bool is_over(const struct rt_window *window)
{
	const struct rt_piece *oldest = closed_at(window, 0);

	return oldest && window->bytes > window->most_bytes &&
	       window->bytes - oldest->size >= window->most_bytes / 2;
}

/* Drops every piece, as nobody could tell that a window with a hole lacks events. */
static void forget(struct rt_window *window)
{
	while (closed_at(window, 0))
		drop_oldest(window);
	if (window->open)
		drop(window, window->open);
	window->open = NULL;
}

void rt_window_add(struct rt_window *window, struct rt_boundary boundary, const void *block,
		   size_t size)
{
	window->broken = window->broken || (!window->open && !begin_piece(window, boundary)) ||
			 !make_room(window, size);
	if (window->broken) {
		forget(window);
		return;
	}
	memcpy(window->open->bytes + window->open->size, block, size);
	window->open->size += size;
	window->bytes += size;
	while (is_over(window)) {
		window->overflowed = true;
		drop_oldest(window);
	}
}

struct rt_due rt_window_due(const struct rt_window *window)
{
	const struct rt_piece *open = window->open;
	uint64_t share = window->most_bytes / PIECES;

	if (!open)
		return (struct rt_due){ window->broken ? 0 : RT_NEVER, share };
	return (struct rt_due){
		.time = window->most_ns ? open->boundary.time + window->most_ns / PIECES : RT_NEVER,
		.room = open->size + share / 8 < share ? share - open->size : 0,
	};
}

bool rt_window_close_piece(struct rt_window *window, uint64_t time)
{
	bool kept = !window->broken;

	if (window->open) {
		window->open->end = time;
		kept = rt_fifo_add(&window->closed, window->open);
		if (kept)
			window->open = NULL;
		else
			forget(window);
	}
	window->broken = false;
	while (window->most_ns && closed_at(window, 0) &&
	       closed_at(window, 0)->end + window->most_ns < time)
		drop_oldest(window);
	return kept;
}

void rt_window_share(const struct rt_window *window, rt_pieces *pieces)
{
	struct rt_piece *piece;

	for (size_t i = 0; (piece = closed_at(window, i)) && rt_push(pieces, piece); i++)
		__atomic_add_fetch(&piece->users, 1, __ATOMIC_RELAXED);
}

void rt_window_free(struct rt_window *window)
{
	forget(window);
	rt_vector_free(&window->closed.all);
}
