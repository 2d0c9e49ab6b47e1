/* SPDX-License-Identifier: MIT */
/* The self-contained page, as one of the formats. */
#pragma once

#include "user/trace/model/format.h"

/* One HTML file with a timeline, a flame graph and the hottest functions. */
rt_format_fn rt_write_page;
