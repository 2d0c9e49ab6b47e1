/* SPDX-License-Identifier: MIT */
#pragma once

#include "user/base/buffer.h"

/* Appends a small trace from our own writer, as segment @number of a stream. */
void fuzz_write_trace(struct rt_buffer *out, const char *number);
