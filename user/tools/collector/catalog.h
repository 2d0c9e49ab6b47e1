/* SPDX-License-Identifier: MIT */
/* How much is stored of each host's programs. It lives in memory; the folders are the truth. */
#pragma once

#include <time.h>

#include "user/base/map.h"

struct rt_holding {
	int64_t segments, bytes;
	time_t latest; /* arrival */
};

/* A zeroed one is empty. */
struct rt_catalog {
	rt_map(struct rt_holding) rows; /* by "HOST/PROGRAM" */
	struct rt_holding all;
};

void rt_holding_add(struct rt_holding *sum, struct rt_holding more);

/* For the segment at @path in the store. Negative amounts remove. */
void rt_catalog_add(struct rt_catalog *catalog, const char *path, struct rt_holding more);
void rt_catalog_free(struct rt_catalog *catalog);
