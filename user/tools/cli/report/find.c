// SPDX-License-Identifier: MIT
/* The function that a user means by a name, or by a part of one. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/strview.h"
#include "user/tools/cli/report/report.h"

#define MAX_CANDIDATES 10

enum likeness {
	UNLIKE,
	PART,
	WORD,	  /* a whole part, such as a lambda's function */
	NAMESAKE, /* its short name, or that without namespace, class, arguments or parameters */
	SAME,
};

static bool starts_word(const char *name, const char *at)
{
	return at == name || strchr(":.!", at[-1]);
}

static bool is_namesake(const char *name, const char *typed)
{
	char *bare = cli_allocated(strdup(name)), *end = bare;
	size_t length = strlen(typed);
	bool same;

	for (int depth = 0; *name; name++) {
		depth += *name == '<' || *name == '(';
		if (!depth)
			*end++ = *name;
		depth -= depth && (*name == '>' || *name == ')');
	}
	*end = '\0';
	end = strstr(bare, " const") ?: end;
	same = (size_t)(end - bare) >= length && !strncasecmp(end - length, typed, length) &&
	       starts_word(bare, end - length);
	free(bare);
	return same;
}

static enum likeness likeness(const char *name, const char *typed)
{
	const char *found = strcasestr(name, typed);

	if (!strcmp(name, typed))
		return SAME;
	if (!strcmp(rt_short_name(name), typed) || is_namesake(name, typed))
		return NAMESAKE;
	if (!found)
		return rt_strview_matches(rt_strview(typed), name) ? PART : UNLIKE;
	for (; found; found = strcasestr(found + 1, typed))
		if (starts_word(name, found) && strchr("(<", found[strlen(typed)]))
			return WORD;
	return PART;
}

/* Leaves the functions that are most like @typed at the start of @hot, and their @count. */
static enum likeness keep_best(const struct rt_profile *profile, const char *typed,
			       struct rt_hot *hot, size_t *count)
{
	enum likeness best = PART;
	size_t found = 0;

	for (size_t i = 0; i < *count; i++) {
		enum likeness like =
			likeness(rt_profile_function(profile, hot[i].function).name, typed);

		if (like < best)
			continue;
		found = like > best ? 0 : found;
		hot[found++] = hot[i];
		best = like;
	}
	*count = found;
	return best;
}

/* As overloads do. */
static bool have_one_name(const struct rt_functions *table, const struct rt_hot *hot, size_t count)
{
	const char *name = rt_functions_name(table, hot->function);

	while (count && !strcmp(name, rt_functions_name(table, hot[count - 1].function)))
		count--;
	return !count;
}

static bool *mark(const struct rt_profile *profile, const struct rt_hot *hot, size_t count)
{
	bool *wanted = cli_allocated(calloc(profile->stacks.functions.count, sizeof(*wanted)));

	while (count)
		wanted[hot[--count].function] = true;
	for (uint32_t i = 0; i < profile->stacks.functions.count; i++)
		wanted[i] = wanted[rt_profile_function(profile, i).base];
	return wanted;
}

bool *cli_find_function(const struct rt_profile *profile, const char *typed, bool namesakes)
{
	size_t count;
	struct rt_hot *hot = cli_allocated(rt_profile_hottest(profile, RT_BY_FUNCTION, &count));
	enum likeness best = keep_best(profile, typed, hot, &count);
	bool *wanted = NULL;

	fflush(stdout);
	if (!count) {
		cli_fail("no function in the profile is like '%s'; -n 0 lists all", typed);
	} else if ((namesakes && best == NAMESAKE) ||
		   have_one_name(&profile->stacks.table, hot, count)) {
		wanted = mark(profile, hot, count);
	} else {
		cli_fail("%s functions are like '%s'; name one, such as:", cli_count(count), typed);
		for (size_t i = 0; i < MIN(count, MAX_CANDIDATES); i++)
			cli_note("%6.1f%%  %s", cli_share(profile, hot[i].total),
				 rt_profile_function(profile, hot[i].function).name);
	}
	free(hot);
	return wanted;
}
