/* SPDX-License-Identifier: MIT */
/* What a language runtime puts in the spare ring. The schema id is one that no schema has. */
#pragma once

#include <stdint.h>

#define RT_RUNTIME_SCHEMA UINT16_MAX
#define RT_TID_RUNTIME (1u << 22)   /* the last of RT_TID_FLAGS */
#define RT_RUNTIME_BATCH (16 << 10) /* the most bytes after a head */

/* The modules that stock tools show. */
#define RT_MODULE_JIT 0x10
#define RT_MODULE_HEAP 0x20

/* The next bytes of a stream of struct rt_code_change, which may be cut anywhere. */
#define RT_RUNTIME_CODE 0
/* A description of bpf/interpreted.h, for the stacks of events. It may be in any ring. */
#define RT_RUNTIME_FUNCTION UINT64_MAX

struct rt_runtime_head {
	uint64_t kind; /* one of those, or the id of a CLR event, whose payload follows */
	uint64_t late; /* of code: the time of the first change that is still to come, or 0 */
};
