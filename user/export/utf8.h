/* SPDX-License-Identifier: MIT */
#pragma once

#include "nettrace/buffer.h"

/*
 * @text, or a copy in @scratch with U+FFFD for what is not UTF-8, which parsers of protocol buffers
 * refuse. If memory runs out it is "", and @scratch stays failed.
 */
char *rt_valid_utf8(struct nt_buffer *scratch, const char *text);
