/* SPDX-License-Identifier: MIT */
/* What differs between the versions of CPython. user/unwind/python.c has the values. */
#pragma once

#include "bpf/rule.h"

#define RT_PYTHON_3(minor) (0x300 + (minor))

/* Offsets, unless they say otherwise. */
struct rt_python_layout {
	__u32 version; /* as RT_PYTHON_3() */
	/* In a thread's state. With @has_cframe, @thread_frame leads to the frame through that. */
	__u8 thread_id, thread_frame;
	__u8 has_cframe, cframe_frame;
	/* In a frame. It ends a run if the byte at @entry is @least_entry or more. */
	__u8 frame_size, previous, code, instruction;
	__u8 entry, least_entry;
	/* In a code object, whose instructions follow it from 3.11. @serial is 0 if it has none. */
	__u8 code_size, name, file, table, first_line, serial;
	/* In a string. */
	__u8 ascii_data, wide_data;
};

/*
 * With -X perf, Python calls its loop through code that has no unwind table, and in some versions
 * no frame pointer. There a call returns to "add $8, %rsp; ret".
 */
#define RT_PYTHON_TRAMPOLINE_END 0xc308c48348
#define RT_PYTHON_TRAMPOLINE_END_SIZE 5
#define RT_RULE_PYTHON_TRAMPOLINE RT_RULE(RT_KIND_SP, RT_SLOT_SAME, RT_SLOT_SAME, 2)
