/* SPDX-License-Identifier: MIT */
/* Every kind of row that the profiler writes, and its schema. */
#pragma once

#include "nettrace/lines.h"

enum rt_row_kind {
	/* Stock tools know these. */
	RT_ROW_EXISTING_PROCESS,
	RT_ROW_STOCK_EXIT,
	RT_ROW_METADATA,
	RT_ROW_MAPPING,
	RT_ROW_SYMBOL,
	RT_ROW_CPU,
	RT_ROW_CSWITCH,
	RT_ROW_THREAD_SAMPLE,
	/* Ringtrace-Process */
	RT_ROW_PROCESS_CREATE,
	RT_ROW_EXEC,
	RT_ROW_PROCESS_EXIT,
	RT_ROW_THREAD_CREATE,
	RT_ROW_THREAD_RENAME,
	RT_ROW_THREAD_EXIT,
	RT_ROW_MODULE_LOAD,
	RT_ROW_MODULE_UNLOAD,
	/* Add an enum nt_lines_event. Their schemas are those of nettrace/lines.h. */
	RT_ROW_LINES,
	RT_ROW_KINDS = RT_ROW_LINES + NT_LINES_END,
};

struct nt_schema rt_row_schema(enum rt_row_kind kind);
