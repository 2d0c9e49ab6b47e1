// SPDX-License-Identifier: MIT
#include "user/session/outputs/flight/snapshot.h"

#include <errno.h>
#include <stdio.h>

#include "nettrace/write/cut.h"
#include "user/session/outputs/sink.h"

static const uint8_t end_marker[4];

void rt_snapshot_take(struct rt_snapshot *snapshot, const struct rt_window *window,
		      const struct rt_feed *feed, uint64_t number, const char *series)
{
	char until[24];
	const struct nt_key keys[] = { { NT_KEY_UNTIL, until },
				       { RT_KEY_SERIES, series },
				       { RT_KEY_FILE, basename(snapshot->path) } };
	struct rt_preamble preamble = { feed->boundary, number, 0, keys, *snapshot->path ? 3 : 1 };

	snprintf(until, sizeof(until), "%lu", feed->boundary.time);
	rt_window_share(window, &snapshot->pieces);
	if (rt_count(&snapshot->pieces))
		preamble.boundary = snapshot->pieces.items[0]->boundary;
	rt_preamble_put(&snapshot->head, feed, &preamble);
	snapshot->size = snapshot->head.size + sizeof(end_marker);
	rt_each(piece, &snapshot->pieces)
		snapshot->size += (*piece)->size;
	if (snapshot->head.failed || snapshot->pieces.bytes.failed)
		snapshot->size = 0;
}

int rt_snapshot_write(const struct rt_snapshot *snapshot, bool redact,
		      int (*put)(void *context, const uint8_t *data, size_t size), void *context)
{
	const struct rt_buffer *head = &snapshot->head;
	size_t header = nt_header_size(head->data, head->size), size = head->size - header;
	int err = put(context, head->data, head->size);
	struct rt_redactor redactor = { 0 };

	rt_redact(&redactor, head->data + header, &size); /* for its schemas */
	for (size_t i = 0; !err && i < rt_count(&snapshot->pieces); i++) {
		const struct rt_piece *piece = snapshot->pieces.items[i];
		const uint8_t *bytes;

		size = piece->size;
		bytes = redact ? rt_redact(&redactor, piece->bytes, &size) : piece->bytes;
		err = bytes ? put(context, bytes, size) : -ENOMEM;
	}
	rt_redactor_free(&redactor);
	return err ?: put(context, end_marker, sizeof(end_marker));
}

void rt_snapshot_free(struct rt_snapshot *snapshot)
{
	rt_each(piece, &snapshot->pieces)
		rt_piece_release(*piece);
	rt_vector_free(&snapshot->pieces);
	rt_buffer_free(&snapshot->head);
}
