/* SPDX-License-Identifier: MIT */
/*
 * What a frame is. From the BPF record to the trace it is one 64-bit word, whose value gives its
 * kind. Once named it is a struct rt_frame: a list of places in the source, innermost first.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* The outermost frame of a stack that is not whole. Nothing can be mapped this low. */
#define RT_FRAME_TRUNCATED 0x100 /* too deep, or past the end of its copy */
#define RT_FRAME_BROKEN 0x200	 /* the next caller could not be found */
/* The only frame of a sample that stands for CPU time which the sampler missed. */
#define RT_FRAME_UNSAMPLED 0x280
#define RT_MARKERS_END 0x300
/* No code lies between these. Stock tools show made-up addresses that have symbols as any other. */
#define RT_FIRST_INTERPRETED (1ull << 56)
#define RT_FIRST_KERNEL (1ull << 63)

#define RT_MAX_LOCATIONS 128
#define RT_SYMBOL_NAME_SIZE 4096

/* With the numbers of enum ringtrace_reader_frame_kind. */
enum rt_frame_kind {
	RT_FRAME_NATIVE,      /* machine code from a file */
	RT_FRAME_KERNEL,      /* the kernel's, or one of its modules' */
	RT_FRAME_GENERATED,   /* machine code that a runtime compiled or loaded */
	RT_FRAME_INTERPRETED, /* a made-up address that stands for a place in a script */
	RT_FRAME_MARKER,      /* no code: it says something about the stack */
};

/* What tells whether a source file is still the one that was compiled. Zeros where unknown. */
struct rt_file_stamp {
	__u8 md5[16]; /* clang and rustc give one */
	__u64 size;   /* as the recorder found it, if it was no newer than the binary */
	__u64 built;  /* the binary's date, in ns from 1970 */
};

struct rt_location {
	const char *function;
	const char *file;	/* or "" */
	__u32 line;		/* or 0 */
	__u32 function_line;	/* where the function is declared, or 0 */
	const char *parameters; /* of a C++ function, as "(int) const"; or "" if unknown */
	const struct rt_file_stamp *stamp; /* of @file, or NULL */
};

struct rt_frame_mapping {
	__u64 start, end, file_offset;
	const char *path;     /* or "" if there is no mapping */
	const char *build_id; /* in hexadecimal, or "" */
	__u64 bias;	      /* what an address in the ELF file has more than its offset */
};

/* Do not copy one: a function's name may lie in @spare. */
struct rt_frame {
	enum rt_frame_kind kind;
	const char *module; /* a file's base name, or "" */
	__u64 offset;	    /* in that file, if the trace has its mapping */
	bool named;	    /* else the function is "module+0xoffset", or the address */
	bool unresolved;    /* its file has debug information, which the recorder left unread */
	struct rt_frame_mapping mapping;
	__u32 count; /* at least 1. Each location but the last was inlined into the next. */
	struct rt_location locations[RT_MAX_LOCATIONS];
	char spare[RT_SYMBOL_NAME_SIZE];
};

/* NULL if @address is no marker. */
static inline const char *rt_marker_name(__u64 address)
{
	return address == RT_FRAME_TRUNCATED   ? "[truncated]"
	       : address == RT_FRAME_BROKEN    ? "[broken]"
	       : address == RT_FRAME_UNSAMPLED ? "[unsampled]"
					       : (const char *)0;
}

/* Generated code counts as native here: only its mapping or its name tells the two apart. */
static inline enum rt_frame_kind rt_address_kind(__u64 address)
{
	if (address >= RT_FIRST_INTERPRETED)
		return address >= RT_FIRST_KERNEL ? RT_FRAME_KERNEL : RT_FRAME_INTERPRETED;
	return rt_marker_name(address) ? RT_FRAME_MARKER : RT_FRAME_NATIVE;
}

/* Whether a mapping with this path is memory that a JIT may have filled, and no file. */
bool rt_is_memory_path(const char *path);

/* Whether @name is "module+0xoffset", as that of a function whose bounds alone are known. */
bool rt_is_offset_name(const char *name);

/* Gives @frame the one location @function. Returns whether that is not "". */
static inline bool rt_frame_name(struct rt_frame *frame, const char *function)
{
	frame->count = 1;
	frame->locations[0] = (struct rt_location){ function, "", .parameters = "" };
	frame->named = *function && !rt_is_offset_name(function);
	return *function;
}

/* The function that was called, and that has the others inlined. */
static inline const char *rt_frame_function(const struct rt_frame *frame)
{
	return frame->locations[frame->count - 1].function;
}
