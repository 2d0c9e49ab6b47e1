/* SPDX-License-Identifier: MIT */
/* "NAME>50ms,...": the spans that have the flight recorder save a snapshot. */
#pragma once

#include "user/base/strview.h"

#define RT_MAX_TRIGGERS 32
#define RT_MAX_TRIGGER_SIZE 1024

/* It points into itself, so it must not be moved. */
struct rt_trigger {
	size_t count;
	struct rt_trigger_rule {
		struct rt_strview name;
		uint64_t ns;
	} rules[RT_MAX_TRIGGERS];
	char text[RT_MAX_TRIGGER_SIZE];
};

/* Returns NULL, or what @text must look like. A NULL @text has no rules. */
const char *rt_trigger_parse(struct rt_trigger *trigger, const char *text);
bool rt_trigger_fires(const struct rt_trigger *trigger, const char *name, uint64_t duration_ns);
