// SPDX-License-Identifier: MIT
#include "user/session/unmatched.h"

#include <string.h>

#include "user/base/cursor.h"
#include "user/base/log.h"
#include "user/protocol/options/providers.h"
#include "user/protocol/records/hooks.h"

static bool row_matches(struct nt_cursor row, struct rt_word name)
{
	struct nt_cursor provider;

	nt_take_varuint(&row); /* its id */
	provider = nt_take_string(&row);
	return !row.failed &&
	       rt_word_matches(name, strndupa((const char *)provider.at, nt_left(&provider)));
}

static bool any_row_matches(const struct nt_buffer *schemas, struct rt_word name)
{
	for (struct nt_cursor in = nt_cursor(schemas->data, schemas->size); nt_left(&in);) {
		struct nt_cursor block = nt_take(&in, nt_take_uint(&in, 4) & 0xffffff);

		nt_take_sized(&block); /* its header */
		while (nt_left(&block))
			if (row_matches(nt_take_sized(&block), name))
				return true;
	}
	return false;
}

/* Flags add these to the list, and a program may well throw nothing. */
static bool is_implied(struct rt_word name)
{
	return rt_word_matches(name, RT_PROVIDER_ALLOCATIONS) ||
	       rt_word_matches(name, RT_PROVIDER_EXCEPTIONS);
}

void rt_warn_of_unmatched(const char *providers, const struct nt_buffer *schemas)
{
	struct rt_provider_entry entry;

	for (struct rt_word rest = rt_word(providers ?: ""); rt_providers_next(&rest, &entry);)
		if (!is_implied(entry.name) && !any_row_matches(schemas, entry.name))
			rt_log(RINGTRACE_WARNING,
			       "no event of '%.*s' was recorded; `ringtrace list -p PID` shows a program's providers, keywords and levels",
			       RT_WORD(entry.name));
}
