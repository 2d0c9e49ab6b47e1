// SPDX-License-Identifier: MIT
#include "user/protocol/options/hooks.h"

#include <stdio.h>
#include <string.h>

#include "user/protocol/options/providers.h"

struct rt_hooks rt_hooks_wanted(const char *providers, enum rt_origin origin)
{
	struct rt_hooks hooks = { 0 };

	for_each_entry(entry, providers) {
		if (entry.level < RINGTRACE_INFO || (entry.keywords && !(entry.keywords & origin)))
			continue;
		if (rt_strview_in(entry.name, RT_PROVIDER_ALLOCATIONS))
			hooks.alloc_bytes = entry.every ?: RINGTRACE_ALLOC_BYTES;
		hooks.exceptions |= rt_strview_in(entry.name, RT_PROVIDER_EXCEPTIONS);
	}
	return hooks;
}

char *rt_hooks_providers(const struct ringtrace_options *options)
{
	const char *given = options->providers ?: "";
	char alloc[80] = "", *list;

	if (!options->alloc_bytes && !options->exceptions)
		return strdup(given);
	if (options->alloc_bytes)
		snprintf(alloc, sizeof(alloc), "," RT_PROVIDER_ALLOCATIONS ":stacks=1;every=%lu",
			 options->alloc_bytes);
	return asprintf(&list, "%s%s%s", rt_strview(given).length ? given : "*", alloc,
			options->exceptions ? "," RT_PROVIDER_EXCEPTIONS ":stacks=1" : "") < 0
		       ? NULL
		       : list;
}
