/* SPDX-License-Identifier: MIT */
/*
 * Numbers functions from 0, whichever addresses, process or input they came from. A function has
 * one number for itself, its base, and one more for each place in it that a view tells apart: each
 * chain of calls that it was inlined by and, if asked for, each line or address.
 *
 * The parts and copies that a compiler makes of a function count as that function. Overloads are
 * functions of their own, whose names have their parameters, or else their line, once a second one
 * has been seen.
 */
#pragma once

#include "user/trace/model/trace.h"

/* Also a process's or a thread's name, or the type of a block or an exception. */
struct rt_function {
	const char *name;
	const char *module; /* or "" */
	const char *file;   /* "" and 0 unless lines were asked for, and are known */
	uint32_t line;
	enum rt_frame_kind kind;
	bool unnamed;	 /* @name is made of an address */
	bool inlined;	 /* into the next function of its stack */
	bool standard;	 /* of the standard library, or from a header that is installed */
	bool unresolved; /* the recorder did not read its debug information */
	bool has_lines;	 /* somewhere; a compiler gives some of a function's code line 0 */
	uint32_t base;
	uint32_t function_line; /* where it is declared; this and @stamp come with @line */
	const struct rt_file_stamp *stamp;
	uint64_t address; /* 0 unless addresses were asked for */
	uint32_t mapping; /* likewise; counts from 1 */
};

/* What is known of a number, beside its key. */
struct rt_function_note {
	uint32_t outer;	   /* the number that it was inlined into + 1, or 0 */
	uint32_t overload; /* the function, with its parameters or else its line, if one is known */
	uint32_t same_as;  /* of an overload by line: that with its parameters + 1, or 0 */
	uint32_t plain;	   /* the function by name alone, whose note has the rest: */
	uint32_t last_overload;		/* that had parameters, + 1 */
	uint32_t last_line, last_build; /* where it was declared, and a hash of that module's id */
	uint8_t kind;
	bool unnamed : 1, overloaded : 1, standard_name : 1;
	bool in_installed_file : 1, in_own_file : 1;
};

/* A zeroed one is empty. The texts that it gives hold until it takes more. */
struct rt_functions {
	struct rt_dict keys; /* @keys.count of them */
	struct rt_dict files, mappings;
	rt_vector(struct rt_function_note) notes;
	bool any_line; /* a frame has had one, whether or not it was asked for */
	struct rt_buffer key;
};

/* How much of a frame counts. */
struct rt_frame_detail {
	bool no_inline, lines;
	bool whole_name;  /* what looks like a compiler's ending is none */
	uint64_t address; /* the frame's, or 0 to leave it out */
};

void rt_functions_free(struct rt_functions *functions);

/* The number of a @name that is no frame's, or -errno. */
int rt_functions_add_name(struct rt_functions *functions, const char *name, const char *module,
			  enum rt_frame_kind kind);
/* The number of @frame's innermost location, whose note leads to the others; or -errno. */
int rt_functions_add_frame(struct rt_functions *functions, const struct rt_frame *frame,
			   struct rt_frame_detail detail);

/* Its name, without what tells it from its overloads. */
const char *rt_functions_name(const struct rt_functions *functions, uint32_t number);
struct rt_function rt_functions_at(const struct rt_functions *functions, uint32_t number);
/* For a @number from 1 to @mappings.count. */
struct rt_frame_mapping rt_functions_mapping(const struct rt_functions *functions, uint32_t number);

/* Has two tables give overloads the same names, so that they can be compared. 0 or -ENOMEM. */
int rt_functions_share_overloads(struct rt_functions *one, struct rt_functions *other);
