// SPDX-License-Identifier: MIT
#include "user/session/unmatched.h"

#include "user/base/log.h"
#include "user/protocol/options/providers.h"
#include "user/protocol/records/hooks.h"

static bool was_written(const struct nt_writer *writer, struct rt_strview name)
{
	const char *provider;

	for (uint32_t i = 0; (provider = nt_writer_provider(writer, i)); i++)
		if (rt_strview_matches(name, provider))
			return true;
	return false;
}

/* Flags add these to the list, and a program may well throw nothing. */
static bool is_implied(struct rt_strview name)
{
	return rt_strview_matches(name, RT_PROVIDER_ALLOCATIONS) ||
	       rt_strview_matches(name, RT_PROVIDER_EXCEPTIONS);
}

void rt_warn_of_unmatched(const char *providers, const struct nt_writer *writer)
{
	struct rt_provider_entry entry;

	for (struct rt_strview rest = rt_strview(providers ?: "");
	     rt_providers_next(&rest, &entry);)
		if (!is_implied(entry.name) && !was_written(writer, entry.name))
			rt_log(RINGTRACE_WARNING,
			       "no event of '%.*s' was recorded; `ringtrace list -p PID` shows a program's providers, keywords and levels",
			       RT_STRVIEW(entry.name));
}
