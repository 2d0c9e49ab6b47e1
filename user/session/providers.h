/* SPDX-License-Identifier: MIT */
/*
 * dotnet-trace's list of providers: "Name:keywords:level:key=value,...". A name may hold '*'.
 * Keywords are hexadecimal; none or 0 means all. No level means all levels. Of the keys,
 * which ';' separates, only "stacks" is ours.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RT_MAX_PROVIDERS_SIZE (32 << 10)

/* NULL, or what a list must look like. */
const char *rt_providers_check(const char *list);

/* Whether any entry of @list takes such an event. A NULL list takes all. */
bool rt_providers_take(const char *list, const char *provider, unsigned level, uint64_t keywords);
/* Whether it has stacks: as the last entry with "stacks=" that takes it says, or as @declared. */
bool rt_providers_stacks(const char *list, const char *provider, unsigned level, uint64_t keywords,
			 bool declared);
/* Whether any entry has "stacks=1". */
bool rt_providers_ask_stacks(const char *list);
