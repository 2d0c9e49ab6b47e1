/* SPDX-License-Identifier: MIT */
/* Writes a runtime's functions and heap as the events of .NET's. */
#pragma once

#include "nettrace/write/writer.h"
#include "user/protocol/records/code_map.h"

/* Where a row goes. @event gives its thread and time. */
struct rt_row_place {
	struct nt_writer *writer;
	int stream;
	struct nt_event event;
};

enum rt_method_row {
	RT_METHOD_LOAD,
	RT_METHOD_UNLOAD,
	RT_METHOD_STAYS,
};

void rt_write_module(const struct rt_row_place *place, uint64_t id, const char *name);
void rt_write_method(const struct rt_row_place *place, enum rt_method_row row, uint64_t module,
		     const struct rt_code_change *code);
void rt_write_line(const struct rt_row_place *place, const struct rt_code_change *code,
		   uint32_t index);
/* Writes a heap's event, or counts it as lost if @payload is not one. Returns which. */
bool rt_write_heap_event(const struct rt_row_place *place, uint64_t id, const void *payload,
			 size_t size);
