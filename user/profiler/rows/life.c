// SPDX-License-Identifier: MIT
#include "user/profiler/rows/life.h"

#include <string.h>

#include "user/base/utf16.h"

#define MAX_TEXT 16384 /* so that a row fits in a payload */

static void put_string(const struct rt_turn *turn, const char *text)
{
	struct rt_buffer *payload = &turn->rows->payload;
	size_t length = strnlen(text, MAX_TEXT);
	uint8_t *at = rt_buffer_extend(payload, 2 * (length + 1));

	if (at)
		payload->size =
			rt_utf16_from_utf8(at, (const uint8_t *)text, length) - payload->data;
}

static void put_number(const struct rt_turn *turn, uint64_t value, size_t width)
{
	rt_put_uint(&turn->rows->payload, value, width);
}

static void write_event(const struct rt_turn *turn, enum rt_row_kind kind)
{
	rt_rows_write(turn->rows, kind, &turn->moment, NULL);
}

static void name_thread(const struct rt_turn *turn, const char *name)
{
	struct rt_profiler_output *output = turn->rows->output;

	output->name_thread(output, turn->moment.pid, turn->moment.tid, name);
}

/*
 * Never as ProcessCreate. If TraceEvent knows the pid, that starts a second process which gets the
 * mappings while the threads stay with the first, and nothing after an exec has a name.
 */
void rt_life_name_process(const struct rt_turn *turn, const struct rt_process *process)
{
	rt_put_varuint(&turn->rows->payload, process->pid);
	rt_rows_put_text(turn->rows, process->name);
	rt_rows_put_text(turn->rows, "");
	write_event(turn, RT_ROW_EXISTING_PROCESS);
}

void rt_life_process_create(const struct rt_turn *turn, const struct rt_process *process,
			    bool existing)
{
	name_thread(turn, process->name);
	rt_life_name_process(turn, process);
	put_string(turn, process->name);
	put_string(turn, process->command ?: "");
	put_number(turn, process->parent, sizeof(uint32_t));
	put_number(turn, existing, sizeof(uint32_t));
	write_event(turn, RT_ROW_PROCESS_CREATE);
}

void rt_life_exec(const struct rt_turn *turn, const struct rt_process *process)
{
	name_thread(turn, process->name);
	rt_life_name_process(turn, process);
	put_string(turn, process->name);
	put_string(turn, process->command ?: "");
	write_event(turn, RT_ROW_EXEC);
}

void rt_life_process_exit(const struct rt_turn *turn, const struct rt_process *process)
{
	put_string(turn, process->name);
	write_event(turn, RT_ROW_PROCESS_EXIT);
	write_event(turn, RT_ROW_STOCK_EXIT);
}

void rt_life_thread_create(const struct rt_turn *turn, const char *name, bool existing)
{
	name_thread(turn, name);
	put_string(turn, name);
	put_number(turn, existing, sizeof(uint32_t));
	write_event(turn, RT_ROW_THREAD_CREATE);
}

void rt_life_thread(const struct rt_turn *turn, enum rt_row_kind kind, const char *name)
{
	name_thread(turn, name);
	put_string(turn, name);
	write_event(turn, kind);
}

void rt_life_module(const struct rt_turn *turn, enum rt_row_kind kind, const struct rt_load *load)
{
	char build_id[RT_BUILD_ID_TEXT];

	put_string(turn, load->module->path);
	put_string(turn, rt_build_id_text(&load->module->summary.build_id, build_id));
	put_number(turn, load->start, sizeof(uint64_t));
	put_number(turn, load->end, sizeof(uint64_t));
	put_number(turn, load->offset, sizeof(uint64_t));
	write_event(turn, kind);
}
