/* SPDX-License-Identifier: MIT */
/* The events of .NET's runtime that other runtimes write through us. Pointers have 64 bits. */
#pragma once

#include <stdint.h>

#define NT_PROVIDER_CLR "Microsoft-Windows-DotNETRuntime"
#define NT_PROVIDER_CLR_RUNDOWN "Microsoft-Windows-DotNETRuntimeRundown"
#define NT_PROVIDER_PIPE "Microsoft-DotNETCore-EventPipe"
/* Ours, as the CLR's line maps lead to a PDB. Line: u64 Start, u32 Size, u32 Line, string File. */
#define NT_PROVIDER_CODE "Ringtrace-Code"
#define NT_CODE_LINE 1

enum nt_clr_event {
	NT_CLR_GC_START = 1,
	NT_CLR_GC_END = 2,
	NT_CLR_RESTARTED = 3,
	NT_CLR_SUSPENDING = 9,
	NT_CLR_ALLOCATION_TICK = 10,
	NT_CLR_TYPES = 15,
	NT_CLR_ROOTS = 16,
	NT_CLR_NODES = 18,
	NT_CLR_EDGES = 19,
	NT_CLR_MOVES = 22,
	NT_CLR_EXCEPTION = 80,
	NT_CLR_METHOD_LOAD = 143,
	NT_CLR_METHOD_UNLOAD = 144, /* in a rundown, one that is still there */
	NT_CLR_MODULE_LOAD = 152,
	NT_CLR_READY_TO_RUN = 159,
};

enum nt_clr_keyword {
	NT_CLR_GC = 0x1,
	NT_CLR_LOADER = 0x8,
	NT_CLR_JIT = 0x10,
	NT_CLR_EXCEPTIONS = 0x8000,
	NT_CLR_TYPE = 0x80000,
	NT_CLR_HEAP_DUMP = 0x100000,
	NT_CLR_MOVEMENT = 0x400000,
};

#define NT_CLR_METHOD_DYNAMIC 0x1
#define NT_CLR_METHOD_JITTED 0x8
#define NT_CLR_OLDEST 2	 /* the generation */
#define NT_CLR_INDUCED 1 /* the reason for a collection */

#pragma pack(push, 1)

struct nt_clr_gc_start {
	uint32_t count, depth, reason, type;
	uint16_t instance;
};

struct nt_clr_gc_end {
	uint32_t count, depth;
	uint16_t instance;
};

/* Starts each bulk event. That of types lacks @index. */
struct nt_clr_bulk {
	uint32_t index, count;
	uint16_t instance;
};

/* Its name follows, then a u32 count and that many ids of parameters. */
struct nt_clr_type {
	uint64_t id, module;
	uint32_t token, flags;
	uint8_t element;
};

struct nt_clr_root {
	uint64_t object;
	uint8_t kind;
	uint32_t flags;
	uint64_t id;
};

/* It has the next @edges of all edges. */
struct nt_clr_node {
	uint64_t object, size, type, edges;
};

struct nt_clr_edge {
	uint64_t object;
	uint32_t field;
};

struct nt_clr_move {
	uint64_t from, to, size;
};

#pragma pack(pop)
