/* SPDX-License-Identifier: MIT */
/* What turns one kind of naming event into symbols, and those into frames. names.c lists them. */
#pragma once

#include "user/base/cursor.h"
#include "user/trace/reader/names.h"

#define RT_NAME_COST 160 /* of a process, mapping or symbol, apart from its text */

struct rt_name_provider {
	/*
	 * Sees every naming event, with its @process, and passes over those of others. Returns
	 * whether a name of @process has changed, or -ENOMEM. @ahead is set in a pass that
	 * looks ahead.
	 */
	int (*learn)(struct rt_names *names, struct rt_named_process *process,
		     const struct nt_read_event *event, bool ahead);
	/* Adds what it knows of @address to what the providers before it have put into @frame. */
	void (*describe)(const struct rt_names *names, const struct rt_named_process *process,
			 uint64_t address, struct rt_frame *frame);
};

extern const struct rt_name_provider rt_native_names, rt_line_names, rt_managed_names;

/* Takes a text after its size as a u16. Returns its index, or -ENOMEM. */
int rt_names_take_text(struct rt_names *names, struct rt_cursor *in);
/* Learns the names in the rest of the trace that belong to no time, if that can be done; once. */
int rt_names_look_for_late(struct rt_names *names);

/* NULL if none holds @address. */
static inline struct rt_named_mapping *rt_names_mapping(const struct rt_names *names,
							const struct rt_named_process *process,
							uint64_t address)
{
	const struct rt_symbol *found = rt_symbols_find(&process->mappings, address);

	return found ? &names->mappings.items[found->name] : NULL;
}

static inline const char *rt_names_text(const struct rt_names *names, uint32_t index)
{
	return rt_dict_key(&names->texts, index, NULL);
}
