// SPDX-License-Identifier: MIT
#include "user/tools/collector/catalog.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

void rt_holding_add(struct rt_holding *sum, struct rt_holding more)
{
	sum->segments += more.segments;
	sum->bytes += more.bytes;
	sum->latest = MAX(sum->latest, more.latest);
}

void rt_catalog_add_row(struct rt_catalog *catalog, struct rt_catalog_row more)
{
	char key[RT_PATH_SIZE];
	int length = sprintf(key, "%s%c%s", more.host, 0, more.program), index;

	catalog->rows.value_size = sizeof(more.holding);
	index = rt_dict_intern(&catalog->rows, key, length + 1);
	if (index >= 0)
		rt_holding_add(rt_dict_value(&catalog->rows, index), more.holding);
	rt_holding_add(&catalog->all, more.holding);
}

void rt_catalog_add(struct rt_catalog *catalog, const struct rt_name *name, struct rt_holding more)
{
	rt_catalog_add_row(catalog, (struct rt_catalog_row){ name->folders[RT_HOST],
							     name->folders[RT_PROGRAM], more });
}

struct rt_catalog_row rt_catalog_row(const struct rt_catalog *catalog, uint32_t index)
{
	const char *host = rt_dict_key(&catalog->rows, index, NULL);
	const struct rt_holding *holding = rt_dict_value(&catalog->rows, index);

	return (struct rt_catalog_row){ host, host + strlen(host) + 1, *holding };
}

void rt_catalog_free(struct rt_catalog *catalog)
{
	rt_dict_free(&catalog->rows);
	*catalog = (struct rt_catalog){ 0 };
}
