// SPDX-License-Identifier: MIT
#include "user/session/providers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "user/include/ringtrace.h"
#include "user/session/words.h"

struct entry {
	struct rt_word name;
	uint64_t keywords;
	unsigned level;
};

static bool parse_keywords(struct rt_word word, uint64_t *keywords)
{
	char *end;

	*keywords = 0;
	if (rt_word_in(word, ",*"))
		return true;
	errno = 0;
	*keywords = strtoull(word.text, &end, 16);
	return !errno && end == word.text + word.length;
}

static bool parse_level(struct rt_word word, unsigned *level)
{
	static const char *const names[] = {
		"0,logalways,always", "1,critical",	      "2,error",
		"3,warning,warn",     "4,informational,info", ",*,5,verbose"
	};

	for (*level = 0; *level <= RINGTRACE_VERBOSE; ++*level)
		if (rt_word_in(word, names[*level]))
			return true;
	return false;
}

static const char *parse_entry(struct rt_word text, struct entry *entry)
{
	entry->name = rt_word_split(&text, ":");
	if (!entry->name.length)
		return "a name, or *, at the start of each entry";
	if (!parse_keywords(rt_word_split(&text, ":"), &entry->keywords))
		return "Name:keywords:level, with keywords in hexadecimal, such as 0x1f";
	if (!parse_level(rt_word_split(&text, ":"), &entry->level))
		return "Name:keywords:level, with a level from 0 to 5 or one of critical, error, warning, informational and verbose";
	/* As in EventPipe, asking for level 0 asks for all. */
	entry->level = entry->level ?: RINGTRACE_VERBOSE;
	return NULL;
}

const char *rt_providers_check(const char *list)
{
	const char *wanted = NULL;
	struct entry entry;

	if (strlen(list) >= RT_MAX_PROVIDERS_SIZE)
		return "a list under 32 KB; * matches many names";
	for (struct rt_word rest = rt_word(list); rest.length && !wanted;)
		wanted = parse_entry(rt_word_split(&rest, ","), &entry);
	return wanted;
}

bool rt_providers_take(const char *list, const char *provider, unsigned level, uint64_t keywords)
{
	struct rt_word rest = rt_word(list ?: "");
	struct entry entry;

	if (!rest.length)
		return true;
	while (rest.length)
		if (!parse_entry(rt_word_split(&rest, ","), &entry) &&
		    rt_word_matches(entry.name, provider) && level <= entry.level &&
		    (!keywords || !entry.keywords || keywords & entry.keywords))
			return true;
	return false;
}
