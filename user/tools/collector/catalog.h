/* SPDX-License-Identifier: MIT */
/* How much is stored of each host's programs. It lives in memory; the folders are the truth. */
#pragma once

#include <time.h>

#include "user/base/dict.h"
#include "user/tools/collector/name.h"

struct rt_holding {
	int64_t segments, bytes;
	time_t latest; /* arrival */
};

/* A zeroed one is empty. */
struct rt_catalog {
	struct rt_dict rows; /* by "HOST\0PROGRAM\0" */
	struct rt_holding all;
};

struct rt_catalog_row {
	const char *host, *program;
	struct rt_holding holding;
};

void rt_holding_add(struct rt_holding *sum, struct rt_holding more);

/* Negative amounts remove. */
void rt_catalog_add_row(struct rt_catalog *catalog, struct rt_catalog_row more);
void rt_catalog_add(struct rt_catalog *catalog, const struct rt_name *name, struct rt_holding more);
/* For an @index below @rows.count. */
struct rt_catalog_row rt_catalog_row(const struct rt_catalog *catalog, uint32_t index);
void rt_catalog_free(struct rt_catalog *catalog);
