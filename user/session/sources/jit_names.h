/* SPDX-License-Identifier: MIT */
/* One program's generated functions at one time, and which of them the segment has been told of. */
#pragma once

#include "user/base/dict.h"
#include "user/session/sources/clr_rows.h"

struct rt_jit_names {
	uint32_t pid;
	struct rt_code_map map;
	struct rt_dict modules; /* the ids that the segment has */
	bool has_modules;	/* as its functions' files; else all are in one */
	bool any_written, any_unloaded;
};

/* Takes over @change. */
void rt_jit_names_apply(struct rt_jit_names *names, const struct rt_row_place *place,
			struct rt_code_change *change);
/* Writes the function and the line at @address, unless that is done. */
void rt_jit_names_write(struct rt_jit_names *names, const struct rt_row_place *place,
			uint64_t address);
/* At the end of a segment, or of the program. */
void rt_jit_names_forget(struct rt_jit_names *names, struct rt_row_place place);
