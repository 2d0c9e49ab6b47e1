/* SPDX-License-Identifier: MIT */
/* What waits in a ring, for a reader that wants only a part of it in its next pass. */
#pragma once

#include "ring/drain.h"

/* In bytes. */
uint64_t ring_backlog(const struct ring_reader *reader);
/* The time of the record that lies @bytes into it, if @span has one there before @until; or that.
 */
uint64_t ring_backlog_time(const struct ring_reader *reader, const struct ring_span *span,
			   uint64_t bytes, uint64_t until);
