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
	bool stacks, no_stacks;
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

static bool parse_arguments(struct rt_word arguments, struct entry *entry)
{
	entry->stacks = entry->no_stacks = false;
	while (arguments.length) {
		struct rt_word value = rt_word_split(&arguments, ";");

		if (!rt_word_in(rt_word_split(&value, "="), "stacks,stack"))
			continue;
		entry->stacks = rt_word_in(value, ",1,yes,on,true");
		entry->no_stacks = rt_word_in(value, "0,no,off,false");
		if (!entry->stacks && !entry->no_stacks)
			return false;
	}
	return true;
}

/* Keywords and level may be left out with their colons, as in "Name:stacks=1". */
static struct rt_word next_part(struct rt_word *text)
{
	struct rt_word rest = *text, part = rt_word_split(&rest, ":");

	if (memchr(part.text, '=', part.length))
		return rt_word("");
	*text = rest;
	return part;
}

static const char *parse_entry(struct rt_word text, struct entry *entry)
{
	entry->name = rt_word_split(&text, ":");
	if (!entry->name.length)
		return "a name, or *, at the start of each entry";
	if (!parse_keywords(next_part(&text), &entry->keywords))
		return "Name:keywords:level, with keywords in hexadecimal, such as 0x1f";
	if (!parse_level(next_part(&text), &entry->level))
		return "Name:keywords:level, with a level from 0 to 5 or one of critical, error, warning, informational and verbose";
	if (!parse_arguments(text, entry))
		return "stacks=1 or stacks=0";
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

static bool takes(const struct entry *entry, const char *provider, unsigned level,
		  uint64_t keywords)
{
	return rt_word_matches(entry->name, provider) && level <= entry->level &&
	       (!keywords || !entry->keywords || keywords & entry->keywords);
}

static bool next_entry(struct rt_word *rest, struct entry *entry)
{
	while (rest->length)
		if (!parse_entry(rt_word_split(rest, ","), entry))
			return true;
	return false;
}

bool rt_providers_take(const char *list, const char *provider, unsigned level, uint64_t keywords)
{
	struct rt_word rest = rt_word(list ?: "");
	struct entry entry;

	if (!rest.length)
		return true;
	while (next_entry(&rest, &entry))
		if (takes(&entry, provider, level, keywords))
			return true;
	return false;
}

bool rt_providers_stacks(const char *list, const char *provider, unsigned level, uint64_t keywords,
			 bool declared)
{
	struct entry entry;

	for (struct rt_word rest = rt_word(list ?: ""); next_entry(&rest, &entry);)
		if ((entry.stacks || entry.no_stacks) && takes(&entry, provider, level, keywords))
			declared = entry.stacks;
	return declared;
}

bool rt_providers_ask_stacks(const char *list)
{
	struct entry entry;

	for (struct rt_word rest = rt_word(list ?: ""); next_entry(&rest, &entry);)
		if (entry.stacks)
			return true;
	return false;
}
