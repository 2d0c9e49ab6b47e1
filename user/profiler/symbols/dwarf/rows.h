/* SPDX-License-Identifier: MIT */
/* Makes the rows of one line table (nettrace/lines.h), each function and file once. */
#pragma once

#include "user/base/frame.h"
#include "user/base/map.h"
#include "user/protocol/resolver.h"

/* Set all but the last two. */
struct rt_line_rows {
	uint64_t table;
	uint64_t built; /* the date of the binary, or 0 */
	int root;	/* of the sources, or -1 */
	uint32_t next_id;
	void (*write)(enum nt_lines_event id, const struct rt_buffer *payload);
	rt_map(uint32_t) ids; /* by the hash of what they stand for */
	struct rt_buffer payload;
};

struct rt_line_ids {
	uint32_t function, file, line;
};

/* These two return the id. @md5 may be NULL. */
uint32_t rt_line_rows_function(struct rt_line_rows *rows, const char *name, const char *parameters,
			       uint32_t line);
uint32_t rt_line_rows_file(struct rt_line_rows *rows, const char *path, const uint8_t *md5);
void rt_line_rows_frame(struct rt_line_rows *rows, uint64_t offset,
			const struct rt_line_ids *locations, size_t count);
