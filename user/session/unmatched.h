/* SPDX-License-Identifier: MIT */
/* Tells a recorder's user of the providers that they named and that gave nothing. */
#pragma once

#include "user/base/buffer.h"

/* @schemas holds all of the trace's metadata blocks. */
void rt_warn_of_unmatched(const char *providers, const struct rt_buffer *schemas);
