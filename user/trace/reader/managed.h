/* SPDX-License-Identifier: MIT */
/* The names of the code that .NET's runtime compiled or loaded. */
#pragma once

#include "nettrace/read/read.h"
#include "user/base/dict.h"

/* Zeroed, it is empty. The texts that it gives hold until it learns more. */
struct rt_managed {
	struct rt_dict code;	/* by pid: ranges, to methods */
	struct rt_dict lines;	/* by pid: ranges, to places */
	struct rt_dict places;	/* a line's number, then its file */
	struct rt_dict methods; /* a module's id, then a name */
	struct rt_dict modules; /* by pid and id, to a file's name in @files + 1 */
	struct rt_dict files;
	size_t ranges;
	struct rt_buffer text;
};

void rt_managed_free(struct rt_managed *managed);
size_t rt_managed_bytes(const struct rt_managed *managed);

/*
 * These return whether a name has changed, or -ENOMEM. When looking @ahead, the first method at an
 * address keeps it: the load of a later one will be seen in its time.
 */
int rt_managed_method(struct rt_managed *managed, const struct nt_read_event *event, bool ahead);
int rt_managed_module(struct rt_managed *managed, const struct nt_read_event *event);
/* The program's name in a ProcessInfo event, without arguments. NULL if memory ran out. */
const char *rt_managed_program(struct rt_managed *managed, const struct nt_read_event *event);

/* The method at @address, or NULL. Sets @module if that is known. */
const char *rt_managed_find(const struct rt_managed *managed, uint64_t pid, uint64_t address,
			    const char **module);
/* The source line at @address, or 0. Sets @file if there is one. */
uint32_t rt_managed_line(const struct rt_managed *managed, uint64_t pid, uint64_t address,
			 const char **file);
