// SPDX-License-Identifier: MIT
#include "user/tools/collector/catalog.h"

#include <string.h>
#include <sys/param.h>

void rt_holding_add(struct rt_holding *sum, struct rt_holding more)
{
	sum->segments += more.segments;
	sum->bytes += more.bytes;
	sum->latest = MAX(sum->latest, more.latest);
}

void rt_catalog_add(struct rt_catalog *catalog, const char *path, struct rt_holding more)
{
	const char *end = strchr(strchr(path, '/') + 1, '/');
	struct rt_holding *row = rt_map_put(&catalog->rows, path, end - path);

	if (row)
		rt_holding_add(row, more);
	rt_holding_add(&catalog->all, more);
}

void rt_catalog_free(struct rt_catalog *catalog)
{
	rt_dict_free(&catalog->rows.dict);
	*catalog = (struct rt_catalog){ 0 };
}
