/* SPDX-License-Identifier: MIT */
/* Every kind of row that the profiler writes, and its schema. */
#pragma once

#include "nettrace/rows.h"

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
	RT_ROW_KINDS,
};

extern const struct nt_schema rt_row_schemas[RT_ROW_KINDS];
