/* SPDX-License-Identifier: MIT */
/* Names the made-up addresses of interpreted frames: a symbol for stock tools, and a line. */
#pragma once

#include "user/profiler/processes/process.h"

/* For a @mapping that is written. False if the function has not been described, so far. */
bool rt_interpreted_write(const struct rt_row_target *target, struct rt_mapping *mapping,
			  uint64_t address);
