/* SPDX-License-Identifier: MIT */
/* What load.c needs of a tracer. Each benchmark program is load.c and one tracer. */
#pragma once

#include <stdint.h>

/* Exits on failure. */
void tracer_start(void);
/* Writes the (u64, u32) events from @first up to @end. */
void tracer_write(uint64_t first, uint64_t end);
/* Returns how many events the tracer itself knows to be lost. */
uint64_t tracer_stop(void);
