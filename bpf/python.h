/* SPDX-License-Identifier: MIT */
/*
 * Walks the current thread's CPython frames: the same code in the kernel and in the program. A walk
 * is rt_python_begin(), and then rt_python_step() for as long as either returns true. The thread
 * may have been stopped anywhere, so no pointer is trusted.
 */
#pragma once

#include <stddef.h>

#include "bpf/interpreted.h"
#include "bpf/python_layout.h"
#include "bpf/sample.h"

#ifdef __bpf__
/*
 * The verifier checks a global function once, and takes its pointer for nullable. But calls are
 * dear, so the usual frame makes one.
 */
#define RT_PYTHON_FUNCTION __noinline
#else
#define RT_PYTHON_FUNCTION static
#define OPAQUE(variable)
#endif
#define RT_PYTHON_INLINE static inline __attribute__((always_inline))

/* In glibc's thread descriptor on x86-64: the first keys' values, each behind a counter. */
#define GLIBC_KEYS_OFFSET 0x310
#define GLIBC_KEYS 32

/* What all versions agree on. */
#define PY_TYPE 8
#define PY_SIZE 16	 /* of bytes, a string or code */
#define PY_BASIC_SIZE 32 /* of a type */
#define PY_BYTES_DATA 32
#define PY_STRING_STATE 32
#define PY_STRING_WIDTH(state) ((state) >> 2 & 7)
#define PY_STRING_COMPACT 0x20
#define PY_STRING_ASCII 0x40
#define PY_CODE_HEAD 144 /* has all the fields that we read */
#define PY_REFERENCE_TAGS 7

#define PYTHON_FIELDS (256 + sizeof(__u64)) /* holds any field that a layout can name */
#define PYTHON_WINDOW 1024
#define PYTHON_PAGE 4096

/* Set the first three. */
struct rt_python_walk {
	struct rt_python_layout layout;
	__u64 salt; /* tells this run of the program from others */
	__u64 time;
	__u64 frame;	       /* the next one */
	__u64 code_type;       /* once that has been seen */
	__u64 code, function;  /* of the last frame; the latter is 0 if Python hides it */
	__u64 file, file_mark; /* likewise */
	__u64 count;
	__u64 saved[RT_MAX_SAVED];
	__u64 window_start, window_frames; /* a frame that starts within so many bytes is in it */
	__u8 window[PYTHON_WINDOW + PYTHON_FIELDS];
	__u8 object[PYTHON_FIELDS]; /* the start of @code */
	__u64 envelope[sizeof(struct rt_sample) /
		       sizeof(__u64)]; /* room to send that in a sample */
	struct rt_description description;
};

/* The includer defines these. */
RT_PYTHON_INLINE bool rt_python_read(struct rt_python_walk *walk, void *to, __u64 size,
				     __u64 address);
RT_PYTHON_INLINE struct rt_sent *rt_python_sent(void);
/* False if the walk's description should be offered again. */
RT_PYTHON_INLINE bool rt_python_send(struct rt_python_walk *walk);

typedef __u64 __attribute__((aligned(1), may_alias)) rt_python_word;

RT_PYTHON_INLINE __u64 python_word(const __u8 *object, __u8 offset)
{
	return *(const rt_python_word *)(object + offset);
}

RT_PYTHON_INLINE __u64 python_field(const struct rt_python_walk *walk, __u8 offset)
{
	return python_word(walk->object, offset);
}

/* 0 if it cannot be read. */
RT_PYTHON_INLINE __u64 python_word_at(struct rt_python_walk *walk, __u64 address)
{
	__u64 word = 0;

	return rt_python_read(walk, &word, sizeof(word), address) ? word : 0;
}

/* Python keeps a thread's state under a pthread key, and that state names the thread. */
RT_PYTHON_FUNCTION __u64 python_state_at(struct rt_python_walk *walk, __u64 key, __u64 thread)
{
	__u64 state = walk ? walk->saved[2 * (key % GLIBC_KEYS) + 1] : 0;

	return state && python_word_at(walk, state + walk->layout.thread_id) == thread ? state : 0;
}

/* @thread is the thread pointer, which is also what pthread_self() returns. */
RT_PYTHON_INLINE bool rt_python_begin(struct rt_python_walk *walk, __u64 thread)
{
	__u64 state = 0;

	walk->count = walk->window_frames = walk->code_type = walk->code = walk->file = 0;
	if (!rt_python_read(walk, walk->saved, sizeof(__u64[2 * GLIBC_KEYS]),
			    thread + GLIBC_KEYS_OFFSET))
		return false;
	for (__u64 key = 0; key < GLIBC_KEYS && !state; key++)
		state = python_state_at(walk, key, thread);
	walk->frame = state ? python_word_at(walk, state + walk->layout.thread_frame) : 0;
	if (walk->frame && walk->layout.has_cframe)
		walk->frame = python_word_at(walk, walk->frame + walk->layout.cframe_frame);
	return walk->frame;
}

/* Tells a string from one that had its address before: by its hash, or else by its end. */
RT_PYTHON_INLINE __u64 python_mark(struct rt_python_walk *walk, __u64 string)
{
	__u64 words[2] = { 0 }; /* its length and its hash */

	if (rt_python_read(walk, words, sizeof(words), string + PY_SIZE) && !~words[1])
		rt_python_read(walk, words, sizeof(words),
			       string + walk->layout.ascii_data + words[0] - sizeof(words));
	return rt_mix(rt_mix(0, words[0]), words[1]);
}

/* Of the code in @walk->object. Freed code often leaves its address to other code. */
RT_PYTHON_INLINE __u64 python_identity(struct rt_python_walk *walk)
{
	__u64 name = python_field(walk, walk->layout.name);
	__u64 file = python_field(walk, walk->layout.file), hash;

	hash = rt_mix(rt_mix(walk->salt, walk->code), python_field(walk, PY_SIZE));
	hash = rt_mix(rt_mix(hash, name), python_field(walk, walk->layout.table));
	hash = rt_mix(rt_mix(hash, file), (__u32)python_field(walk, walk->layout.first_line));
	if (walk->layout.serial)
		return rt_mix(hash, (__u32)python_field(walk, walk->layout.serial));
	if (file != walk->file)
		walk->file_mark = python_mark(walk, file);
	walk->file = file;
	return rt_mix(rt_mix(hash, walk->file_mark), python_mark(walk, name));
}

/* Copies a string to @at in the description. Returns its size and, from bit 16, its width; or 0. */
RT_PYTHON_FUNCTION __u32 python_copy_text(struct rt_python_walk *walk, __u64 string, __u64 at)
{
	__u64 state, size, data;

	if (!walk)
		return 0;
	state = python_word_at(walk, string + PY_STRING_STATE);
	size = python_word_at(walk, string + PY_SIZE) * PY_STRING_WIDTH(state);
	data = state & PY_STRING_ASCII ? walk->layout.ascii_data : walk->layout.wide_data;
	OPAQUE(size);
	OPAQUE(at);
	if (!(state & PY_STRING_COMPACT) || size > RT_MAX_TEXT || at > RT_MAX_TEXT ||
	    !rt_python_read(walk, walk->description.bytes + at, size, string + data))
		return 0;
	return size | PY_STRING_WIDTH(state) << 16;
}

/* Sends the description of the code in @walk->object, and returns whether it has. */
RT_PYTHON_FUNCTION int python_describe(struct rt_python_walk *walk)
{
	struct rt_description *to;
	__u64 name, file, table, at, size, length = 0;

	if (!walk)
		return false;
	name = python_copy_text(walk, python_field(walk, walk->layout.name), 0);
	file = python_copy_text(walk, python_field(walk, walk->layout.file), (__u16)name);
	table = python_field(walk, walk->layout.table);
	to = &walk->description;
	to->function = walk->function;
	to->version = walk->layout.version;
	to->first_line = python_field(walk, walk->layout.first_line);
	to->name_size = name;
	to->name_width = name >> 16;
	to->file_size = file;
	to->file_width = file >> 16;
	at = to->name_size + to->file_size;
	OPAQUE(at);
	if (!name || at > sizeof(__u8[2 * RT_MAX_TEXT]))
		return false;
	/* That of frozen code may be in a page which was never touched. */
	to->has_table = rt_python_read(walk, &length, sizeof(length), table + PY_SIZE);
	size = length;
	OPAQUE(size);
	if (size > RT_MAX_LINE_TABLE)
		size = RT_MAX_LINE_TABLE;
	to->has_table &= rt_python_read(walk, to->bytes + at, size, table + PY_BYTES_DATA);
	to->table_size = to->has_table ? size : 0;
	return rt_python_send(walk);
}

/* Makes @code the walk's. False if it is no code object, or not as the layout has one. */
RT_PYTHON_INLINE bool python_enter(struct rt_python_walk *walk, __u64 code)
{
	__u64 type, key;
	volatile __u32 *tag;

	if (!rt_python_read(walk, walk->object, PY_CODE_HEAD, code))
		return false;
	type = python_field(walk, PY_TYPE);
	if (!type || (type != walk->code_type &&
		      python_word_at(walk, type + PY_BASIC_SIZE) != walk->layout.code_size))
		return false;
	walk->code_type = type;
	walk->code = code;
	walk->function = 0;
	/* From 3.13 a class's __init__ may return through a frame that has that for its file too.
	 */
	if (python_field(walk, walk->layout.name) == python_field(walk, walk->layout.file) &&
	    walk->layout.serial)
		return true;
	walk->function = rt_function_address(RT_PYTHON, python_identity(walk));
	key = rt_mix(walk->function, walk->time >> RT_EPOCH_SHIFT);
	tag = &rt_python_sent()->tags[key % RT_SENT_SLOTS];
	if (*tag != key >> 32 && python_describe(walk))
		*tag = key >> 32;
	return true;
}

/* The number of the frame's instruction, from 1; or 0 if it has not begun. */
RT_PYTHON_INLINE __u64 python_place(const struct rt_python_layout *layout, __u64 instruction,
				    __u64 code)
{
	__u64 place;

	if (layout->version >= RT_PYTHON_3(11))
		place = (instruction + 2 - code - layout->code_size) / 2;
	else
		place = (__u32)(((__s32)instruction >> (layout->version == RT_PYTHON_3(9))) + 1);
	return place < RT_PLACES ? place : RT_PLACES - 1;
}

/*
 * The next frame's bytes, or NULL. From 3.11 its callers mostly lie just below it, and a read costs
 * more to set up than they cost to copy. The page before may be absent.
 */
RT_PYTHON_INLINE const __u8 *python_frame(struct rt_python_walk *walk)
{
	__u64 at = walk->frame - walk->window_start;

	if (at >= walk->window_frames) {
		at = walk->layout.version >= RT_PYTHON_3(11) ? walk->frame % PYTHON_PAGE : 0;
		OPAQUE(at);
		if (at >= PYTHON_WINDOW)
			at = PYTHON_WINDOW - sizeof(__u64);
		walk->window_start = walk->frame - at;
		walk->window_frames = at + 1;
		if (!rt_python_read(walk, walk->window, at + walk->layout.frame_size,
				    walk->window_start))
			return NULL;
	}
	OPAQUE(at);
	return walk->window + at % PYTHON_WINDOW;
}

RT_PYTHON_INLINE bool python_save(struct rt_python_walk *walk, __u64 word)
{
	__u64 index = walk->count++;

	OPAQUE(index);
	if (index < RT_MAX_SAVED)
		walk->saved[index] = word;
	return word != (RT_UNKNOWN_FUNCTION(RT_PYTHON) | RT_RUN_END) && walk->frame;
}

RT_PYTHON_FUNCTION int rt_python_step(struct rt_python_walk *walk)
{
	const struct rt_python_layout *layout;
	__u64 code, instruction, end;
	const __u8 *frame;

	if (!walk)
		return false;
	layout = &walk->layout;
	frame = walk->count < RT_MAX_SAVED - 1 ? python_frame(walk) : NULL;
	if (!frame)
		return python_save(walk, RT_UNKNOWN_FUNCTION(RT_PYTHON) | RT_RUN_END);
	walk->frame = python_word(frame, layout->previous);
	code = python_word(frame, layout->code) & ~(__u64)PY_REFERENCE_TAGS;
	instruction = python_word(frame, layout->instruction);
	end = frame[layout->entry] >= layout->least_entry ? RT_RUN_END : 0;
	/* From 3.12 the loop begins with a frame that runs nothing. */
	if (end && layout->version >= RT_PYTHON_3(12))
		return python_save(walk, end);
	if ((!code || code != walk->code) && !python_enter(walk, code))
		return python_save(walk, RT_UNKNOWN_FUNCTION(RT_PYTHON) | RT_RUN_END);
	if (!walk->function)
		return python_save(walk, end);
	return python_save(walk, walk->function | python_place(layout, instruction, code) | end);
}
