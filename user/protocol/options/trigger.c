// SPDX-License-Identifier: MIT
#include "user/protocol/options/trigger.h"

#include <string.h>

static bool parse_rule(struct rt_trigger_rule *rule, struct rt_strview text)
{
	int64_t ns;

	rule->name = rt_strview_split(&text, ">");
	if (!rule->name.length)
		rule->name = rt_strview("*");
	if (rt_strview_is_bare(text) || !rt_strview_ns(text, &ns))
		return false;
	rule->ns = ns;
	return true;
}

const char *rt_trigger_parse(struct rt_trigger *trigger, const char *text)
{
	trigger->count = 0;
	if (!memccpy(trigger->text, text ?: "", '\0', sizeof(trigger->text)))
		return "1023 bytes at most; * stands for any part of a name";
	for (struct rt_strview rest = rt_strview(trigger->text); rest.length;) {
		if (trigger->count == RT_MAX_TRIGGERS)
			return "32 rules at most; * stands for any part of a name";
		if (!parse_rule(&trigger->rules[trigger->count++], rt_strview_split(&rest, ",")))
			return "a span's name and a time with its unit, such as 'request>50ms', in quotes so that the shell leaves the >";
	}
	return NULL;
}

bool rt_trigger_fires(const struct rt_trigger *trigger, const char *name, uint64_t duration_ns)
{
	for (size_t i = 0; i < trigger->count; i++)
		if (duration_ns > trigger->rules[i].ns &&
		    rt_strview_matches(trigger->rules[i].name, name))
			return true;
	return false;
}
