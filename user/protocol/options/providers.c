// SPDX-License-Identifier: MIT
#include "user/protocol/options/providers.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/system.h"
#include "user/protocol/options/hooks.h"

#define YES "," RT_WORDS_FOR_YES
#define OWN_KEYS "stacks,stack,rundown,only-ids,skip-ids"
#define MIN_INTERVAL_MS 10
#define MAX_INTERVAL_MS 86400000
#define ANY_ID (-1)

static bool parse_keywords(struct rt_strview word, uint64_t *keywords)
{
	char *end;

	*keywords = 0;
	if (rt_strview_in(word, ",*"))
		return true;
	errno = 0;
	*keywords = strtoull(word.text, &end, 16);
	return !errno && end == word.text + word.length;
}

static bool parse_level(struct rt_strview word, unsigned *level)
{
	static const char *const names[] = {
		"0,logalways,always", "1,critical",	      "2,error",
		"3,warning,warn",     "4,informational,info", ",*,5,verbose"
	};

	for (*level = 0; *level <= RINGTRACE_VERBOSE; ++*level)
		if (rt_strview_in(word, names[*level]))
			return true;
	return false;
}

static struct rt_strview unquoted(struct rt_strview word)
{
	if (word.length >= 2 && word.text[0] == '"' && word.text[word.length - 1] == '"')
		return (struct rt_strview){ word.text + 1, word.length - 2 };
	return word;
}

/* 1 if @id is among @ids, which '+' separates; 0 if not; -1 if they are not numbers. */
static int find_id(struct rt_strview ids, int64_t id)
{
	while (ids.length) {
		struct rt_strview word = rt_strview_split(&ids, "+");
		char *end;

		if (!word.length || *word.text < '0' || *word.text > '9')
			return -1;
		if (strtoll(word.text, &end, 10) == id)
			return 1;
		if (end != word.text + word.length)
			return -1;
	}
	return 0;
}

static bool parse_interval(struct rt_strview word, uint32_t *interval_ms)
{
	int64_t ns;
	bool good = rt_strview_ns(word, &ns);

	*interval_ms = ns / RT_MS;
	return good && (!ns || *interval_ms >= MIN_INTERVAL_MS) && ns / RT_MS <= MAX_INTERVAL_MS;
}

bool rt_providers_parse_every(struct rt_strview word, uint64_t *bytes)
{
	static const struct rt_unit plain[] = { { ",", 1 }, { 0 } };

	return (rt_strview_bytes(word, bytes) || (rt_strview_digits(word) == word.length &&
						  rt_strview_quantity(word, plain, bytes))) &&
	       *bytes && *bytes <= RT_MAX_ALLOC_BYTES;
}

static const char *parse_argument(struct rt_strview key, struct rt_strview value,
				  struct rt_provider_entry *entry)
{
	if (rt_strview_in(key, "stacks,stack")) {
		entry->stacks = rt_strview_in(value, YES);
		entry->no_stacks = rt_strview_in(value, RT_WORDS_FOR_NO);
		return entry->stacks || entry->no_stacks ? NULL : "stacks=1 or stacks=0";
	}
	if (rt_strview_in(key, "rundown")) {
		entry->no_rundown = rt_strview_in(value, RT_WORDS_FOR_NO);
		return entry->no_rundown || rt_strview_in(value, YES) ? NULL
								      : "rundown=1 or rundown=0";
	}
	if (rt_strview_in(key, "only-ids,skip-ids")) {
		entry->only_ids = rt_strview_in(key, "only-ids");
		entry->ids = value;
		return find_id(value, ANY_ID) ? "event ids with + between them, as in only-ids=1+2"
					      : NULL;
	}
	if (rt_strview_in(key, "EventCounterIntervalSec") &&
	    !parse_interval(value, &entry->interval_ms))
		return "EventCounterIntervalSec=1, or other seconds from 0.01 to 86400";
	if (rt_strview_in(key, "every") && rt_strview_in(entry->name, RT_PROVIDER_ALLOCATIONS) &&
	    !rt_providers_parse_every(value, &entry->every))
		return "every=64KB, or another size from 1B to 1TB";
	entry->has_client_id |= rt_strview_in(key, "ClientId");
	return NULL;
}

static const char *parse_arguments(struct rt_strview arguments, struct rt_provider_entry *entry)
{
	const char *wanted = NULL;

	while (arguments.length && !wanted) {
		struct rt_strview value = rt_strview_split(&arguments, ";");
		struct rt_strview key = rt_strview_split(&value, "=");

		wanted = parse_argument(key, unquoted(value), entry);
	}
	return wanted;
}

/* Keywords and level may be left out with their colons, as in "Name:stacks=1". */
static struct rt_strview next_part(struct rt_strview *text)
{
	struct rt_strview rest = *text, part = rt_strview_split(&rest, ":");

	if (memchr(part.text, '=', part.length))
		return rt_strview("");
	*text = rest;
	return part;
}

static const char *parse_entry(struct rt_strview text, struct rt_provider_entry *entry)
{
	*entry = (struct rt_provider_entry){ .name = rt_strview_split(&text, ":") };
	if (!entry->name.length)
		return "a name, or *, at the start of each entry";
	if (!parse_keywords(next_part(&text), &entry->keywords))
		return "Name:keywords:level, with keywords in hexadecimal, such as 0x1f";
	if (!parse_level(next_part(&text), &entry->level))
		return "Name:keywords:level, with a level from 0 to 5 or one of critical, error, warning, informational and verbose";
	/* As in EventPipe, asking for level 0 asks for all. */
	entry->level = entry->level ?: RINGTRACE_VERBOSE;
	entry->arguments = text;
	return parse_arguments(text, entry);
}

const char *rt_providers_check(const char *list)
{
	const char *wanted = NULL;
	struct rt_provider_entry entry;

	if (strlen(list) >= RT_MAX_PROVIDERS_SIZE)
		return "a list under 32 KB; * matches many names";
	for (struct rt_strview rest = rt_strview(list); rest.length && !wanted;) {
		wanted = parse_entry(rt_strview_split(&rest, ","), &entry);
		/* A list may end with a comma, and another be joined to it. */
		while (rest.length && *rest.text == ',')
			rt_strview_split(&rest, ",");
	}
	return wanted;
}

static bool takes(const struct rt_provider_entry *entry, const char *provider, unsigned level,
		  uint64_t keywords)
{
	return rt_strview_matches(entry->name, provider) && level <= entry->level &&
	       (!keywords || !entry->keywords || keywords & entry->keywords);
}

struct rt_strview rt_providers_entries(const char *list)
{
	struct rt_strview all = rt_strview(list ?: "");

	return all.length ? all : rt_strview("*");
}

bool rt_providers_next(struct rt_strview *rest, struct rt_provider_entry *entry)
{
	while (rest->length)
		if (!parse_entry(rt_strview_split(rest, ","), entry))
			return true;
	return false;
}

/* dotnet-counters cannot help asking for every event too, and a flood would drown its counters. */
static bool is_for_counters_alone(const char *list)
{
	for_each_entry(entry, list)
		if (entry.has_client_id && rt_strview_in(entry.name, "System.Diagnostics.Metrics"))
			return true;
	return false;
}

bool rt_providers_take_id(const char *list, const char *provider, unsigned level, uint64_t keywords,
			  int64_t id)
{
	for_each_entry(entry, list)
		if (takes(&entry, provider, level, keywords) &&
		    (id == ANY_ID || find_id(entry.ids, id) == entry.only_ids) &&
		    !(entry.interval_ms && is_for_counters_alone(list)))
			return true;
	return false;
}

bool rt_providers_take(const char *list, const char *provider, unsigned level, uint64_t keywords)
{
	return rt_providers_take_id(list, provider, level, keywords, ANY_ID);
}

bool rt_providers_stacks(const char *list, const char *provider, unsigned level, uint64_t keywords,
			 bool declared)
{
	for_each_entry(entry, list)
		if ((entry.stacks || entry.no_stacks) && takes(&entry, provider, level, keywords))
			declared = entry.stacks;
	return declared;
}

bool rt_providers_ask_stacks(const char *list)
{
	for_each_entry(entry, list)
		if (entry.stacks)
			return true;
	return false;
}

uint32_t rt_providers_interval_ms(const char *list, const char *provider)
{
	uint32_t ms = 0;

	for_each_entry(entry, list)
		if (entry.interval_ms && (!provider || rt_strview_matches(entry.name, provider)))
			ms = entry.interval_ms;
	return ms;
}

/* Removes the first character, reading the escapes of dotnet-trace's command line. */
static char take_character(struct rt_strview *word)
{
	const char *at = word->text;
	bool escaped = *at == '\\' && word->length > 1 && strchr("\\\"nrt", at[1]);
	size_t length = 1 + escaped;
	char character = at[escaped];

	if (escaped) {
		character = at[1] == 'n' ? '\n' : at[1] == 'r' ? '\r' : at[1] == 't' ? '\t' : at[1];
	} else if (word->length >= 4 && !strncmp(at, "\\x", 2)) {
		char digits[] = { at[2], at[3], 0 }, *end;
		long code = strtol(digits, &end, 16);

		if (code > 0 && !*end) {
			character = (char)code;
			length = 4;
		}
	}
	*word = (struct rt_strview){ at + length, word->length - length };
	return character;
}

static void put_plain(struct rt_buffer *out, struct rt_strview word)
{
	if (word.length >= 4 && !strncmp(word.text, "\\\"", 2) &&
	    !strncmp(word.text + word.length - 2, "\\\"", 2))
		word = (struct rt_strview){ word.text + 2, word.length - 4 };
	else
		word = unquoted(word);
	while (word.length)
		rt_put_uint(out, take_character(&word), 1);
	rt_put_uint(out, 0, 1);
}

static void add_interest(struct rt_interest *interest, const struct rt_provider_entry *entry)
{
	interest->keywords |= entry->keywords ?: UINT64_MAX;
	interest->level = MAX(interest->level, entry->level);
	interest->rundown |= !entry->no_rundown;
	for (struct rt_strview rest = entry->arguments; rest.length;) {
		struct rt_strview value = rt_strview_split(&rest, ";");
		struct rt_strview key = rt_strview_split(&value, "=");

		if (!key.length || rt_strview_in(key, OWN_KEYS))
			continue;
		put_plain(&interest->arguments, key);
		put_plain(&interest->arguments, value);
		interest->argument_count++;
	}
}

bool rt_providers_interest(const char *list, const char *provider, struct rt_interest *interest)
{
	*interest = (struct rt_interest){ 0 };
	for_each_entry(entry, list)
		if (rt_strview_matches(entry.name, provider))
			add_interest(interest, &entry);
	return interest->level;
}

static void put_text(struct rt_buffer *out, const char *text)
{
	rt_put(out, text, strlen(text));
}

/* Escapes what would end the entry or hide its end: a comma, and a quote that has no partner. */
static void put_arguments(struct rt_buffer *out, const char *text)
{
	for (bool quoted = false; *text; text++) {
		bool lone = *text == '"' && !quoted && !strchr(text + 1, '"');
		char escape[8];

		quoted ^= *text == '"';
		if (lone || *text == ',' || *text == '\\')
			rt_put(out, escape, sprintf(escape, "\\x%02x", *text));
		else
			rt_put(out, text, 1);
	}
}

static void put_ids(struct rt_buffer *out, const struct rt_provider_config *config)
{
	put_text(out, config->only_ids ? ";only-ids=" : ";skip-ids=");
	for (size_t i = 0; i < config->id_count; i++) {
		char number[16];
		uint32_t id;

		memcpy(&id, (const char *)config->ids + i * sizeof(id), sizeof(id));
		rt_put(out, number, sprintf(number, "%s%" PRIu32, i ? "+" : "", id));
	}
}

void rt_providers_add(struct rt_buffer *list, const struct rt_provider_config *config)
{
	char numbers[32];

	if (list->size)
		list->data[list->size - 1] = ',';
	/* A name has no escapes, but a star matches these too. */
	for (const char *at = config->name; *at; at++)
		rt_put(list, strchr(",:\"", *at) ? "*" : at, 1);
	rt_put(list, numbers,
	       sprintf(numbers, ":%" PRIx64 ":%u:", config->keywords,
		       MIN(config->level, RINGTRACE_VERBOSE)));
	put_arguments(list, config->arguments ?: "");
	put_text(list, config->no_stacks ? ";stacks=0" : "");
	put_text(list, config->no_rundown ? ";rundown=0" : "");
	if (config->only_ids || config->id_count)
		put_ids(list, config);
	rt_put_uint(list, 0, 1);
}
