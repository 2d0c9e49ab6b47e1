/* SPDX-License-Identifier: MIT */
/*
 * dotnet-trace's list of providers: "Name:keywords:level:key=value,...". A name may hold '*'.
 * Keywords are hexadecimal; none or 0 means all. No level means all levels. ';' separates the
 * arguments. Ours are stacks, rundown, only-ids, skip-ids, EventCounterIntervalSec and every.
 */
#pragma once

#include "user/base/buffer.h"
#include "user/base/strview.h"
#include "user/include/ringtrace.h"

#define RT_MAX_PROVIDERS_SIZE (32 << 10)

/* NULL, or what a list must look like. */
const char *rt_providers_check(const char *list);

struct rt_provider_entry {
	struct rt_strview name, arguments; /* as typed */
	uint64_t keywords;
	unsigned level;

	/* What our own arguments say. */
	bool stacks, no_stacks, no_rundown;
	bool only_ids; /* and not all but these */
	struct rt_strview ids;
	uint32_t interval_ms;
	uint64_t every; /* bytes between samples of allocations, or 0 */
	bool has_client_id;
};

/* The value of "every=", which is also that of --alloc. */
bool rt_providers_parse_every(struct rt_strview word, uint64_t *bytes);

/* Removes the first good entry from what is left of a list. False if there is none. */
bool rt_providers_next(struct rt_strview *rest, struct rt_provider_entry *entry);
/* A NULL or empty list stands for "*". */
struct rt_strview rt_providers_entries(const char *list);

#define for_each_entry(entry, list)                                                               \
	for (struct rt_strview rest_ = rt_providers_entries(list); rest_.text; rest_.text = NULL) \
		for (struct rt_provider_entry entry; rt_providers_next(&rest_, &(entry));)

/* Whether any entry of @list takes such an event. A NULL list takes all. */
bool rt_providers_take(const char *list, const char *provider, unsigned level, uint64_t keywords);
/* The same, for one whose id is known. */
bool rt_providers_take_id(const char *list, const char *provider, unsigned level, uint64_t keywords,
			  int64_t id);
/* Whether it has stacks: as the last entry with "stacks=" that takes it says, or as @declared. */
bool rt_providers_stacks(const char *list, const char *provider, unsigned level, uint64_t keywords,
			 bool declared);
/* Whether any entry has "stacks=1". */
bool rt_providers_ask_stacks(const char *list);

/* How often @provider's counters are wanted, or 0. NULL asks whether anyone's are. */
uint32_t rt_providers_interval_ms(const char *list, const char *provider);

/* What all the entries that name a provider ask of it. */
struct rt_interest {
	uint64_t keywords;
	unsigned level;
	bool rundown;		    /* its state, at the session's end */
	struct rt_buffer arguments; /* key, value, key..., each with its NUL; the caller frees it */
	size_t argument_count;
};

/* False if none names it. */
bool rt_providers_interest(const char *list, const char *provider, struct rt_interest *interest);

/* A provider as a diagnostic client sends it. */
struct rt_provider_config {
	const char *name, *arguments;
	uint64_t keywords;
	uint32_t level;
	bool no_stacks, no_rundown;
	bool only_ids;	 /* takes these events alone, and not all but these */
	const void *ids; /* u32s, at any alignment */
	size_t id_count;
};

/* Appends an entry to @list, whose data is then a string. Check the list when it is whole. */
void rt_providers_add(struct rt_buffer *list, const struct rt_provider_config *config);
