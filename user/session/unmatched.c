// SPDX-License-Identifier: MIT
#include "user/session/unmatched.h"

#include <string.h>

#include "user/base/cursor.h"
#include "user/base/log.h"
#include "user/protocol/options/providers.h"
#include "user/protocol/records/hooks.h"

static bool row_matches(struct rt_cursor row, struct rt_strview name)
{
	struct rt_cursor provider;

	rt_take_varuint(&row); /* its id */
	provider = rt_take_string(&row);
	return !row.failed && rt_strview_matches(name, strndupa((const char *)provider.at,
								rt_cursor_left(&provider)));
}

static bool any_row_matches(const struct rt_buffer *schemas, struct rt_strview name)
{
	for (struct rt_cursor in = rt_cursor(schemas->data, schemas->size); rt_cursor_left(&in);) {
		struct rt_cursor block = rt_take(&in, rt_take_uint(&in, 4) & 0xffffff);

		rt_take_sized(&block); /* its header */
		while (rt_cursor_left(&block))
			if (row_matches(rt_take_sized(&block), name))
				return true;
	}
	return false;
}

/* Flags add these to the list, and a program may well throw nothing. */
static bool is_implied(struct rt_strview name)
{
	return rt_strview_matches(name, RT_PROVIDER_ALLOCATIONS) ||
	       rt_strview_matches(name, RT_PROVIDER_EXCEPTIONS);
}

void rt_warn_of_unmatched(const char *providers, const struct rt_buffer *schemas)
{
	struct rt_provider_entry entry;

	for (struct rt_strview rest = rt_strview(providers ?: "");
	     rt_providers_next(&rest, &entry);)
		if (!is_implied(entry.name) && !any_row_matches(schemas, entry.name))
			rt_log(RINGTRACE_WARNING,
			       "no event of '%.*s' was recorded; `ringtrace list -p PID` shows a program's providers, keywords and levels",
			       RT_STRVIEW(entry.name));
}
