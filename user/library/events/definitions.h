/* SPDX-License-Identifier: MIT */
/*
 * Events that come into being at run time. Each is kept for ever, once, so a thread that writes
 * one as it is deleted still writes the layout that it meant to.
 */
#pragma once

#include "user/protocol/records/schema.h"

struct rt_definition {
	struct ringtrace_event event;
	struct rt_layout layout;
	uint32_t handles; /* that stand for it */
	struct rt_definition *next;
	struct ringtrace_declaration declaration;
	struct ringtrace_field fields[];
};

/*
 * Takes no lock. @declaration's provider is one from rt_events_provider(), and its names are not
 * NULL.
 */
struct rt_definition *rt_definition_find(const struct ringtrace_declaration *declaration);

/* NULL, or what is wrong with it. */
const char *rt_definition_check(const struct ringtrace_declaration *declaration);

/* Under the events' lock: finds a checked @declaration, or adds a copy, which is not registered. */
int rt_definition_intern(const struct ringtrace_declaration *declaration,
			 struct rt_definition **definition);
