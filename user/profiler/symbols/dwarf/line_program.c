// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/dwarf/line_program.h"

#include <dwarf.h>

#include "user/unwind/encoding.h"

#define ROWS_PER_POINT 32

typedef typeof(((struct rt_line_program *)0)->files) file_list;

struct header {
	const struct rt_debug_sections *sections;
	struct rt_cursor in;
	unsigned width; /* of an offset */
};

static const char *string_at(const struct header *header, enum rt_debug_section section,
			     uint64_t offset)
{
	struct rt_cursor in = rt_cursor_from(header->sections->of[section], offset);

	return rt_take_terminated(&in);
}

static void take_field(struct header *header, uint64_t content, uint64_t form,
		       struct rt_line_file *file)
{
	struct rt_cursor *in = &header->in;
	const uint8_t *start = in->at;
	const char *text = "";
	uint64_t number = 0;

	if (form == DW_FORM_string)
		text = rt_take_terminated(in);
	else if (form == DW_FORM_line_strp || form == DW_FORM_strp)
		text = string_at(header, form == DW_FORM_strp ? RT_DEBUG_STR : RT_DEBUG_LINE_STR,
				 rt_take_uint(in, header->width));
	else if (form == DW_FORM_udata)
		number = rt_take_varuint(in);
	else if (form == DW_FORM_data1 || form == DW_FORM_data2)
		number = rt_take_uint(in, form == DW_FORM_data1 ? 1 : 2);
	else if (form == DW_FORM_data4 || form == DW_FORM_data8 || form == DW_FORM_data16)
		rt_take(in, form == DW_FORM_data4 ? 4 : form == DW_FORM_data8 ? 8 : 16);
	else if (form == DW_FORM_block)
		rt_take_string(in);
	else
		rt_cursor_fail(in);
	if (content == DW_LNCT_path)
		file->name = text;
	else if (content == DW_LNCT_directory_index)
		file->folder = number;
	else if (content == DW_LNCT_MD5 && form == DW_FORM_data16)
		file->md5 = start;
}

/* DWARF 5 says which fields the entries have. */
static void take_described(struct header *header, file_list *list)
{
	struct rt_cursor *in = &header->in;
	unsigned fields = rt_take_uint(in, 1);
	struct rt_cursor format = *in;

	for (unsigned i = 0; i < 2 * fields; i++)
		rt_take_varuint(in);
	for (uint64_t left = rt_take_varuint(in); fields && left && !in->failed; left--) {
		struct rt_line_file file = { .name = "" };
		struct rt_cursor field = format;

		for (unsigned i = 0; i < fields; i++) {
			uint64_t content = rt_take_varuint(&field);

			take_field(header, content, rt_take_varuint(&field), &file);
		}
		rt_push(list, file);
	}
}

/* Before it, both lists leave out their first entry, and end with an empty name. */
static void take_fixed(struct rt_line_program *program, struct rt_cursor *in)
{
	rt_push(&program->folders, { .name = "" });
	for (const char *name; *(name = rt_take_terminated(in));)
		rt_push(&program->folders, { .name = name });
	rt_push(&program->files, { .name = "" });
	for (const char *name; *(name = rt_take_terminated(in));) {
		rt_push(&program->files, { name, .folder = rt_take_varuint(in) });
		rt_take_varuint(in); /* its date */
		rt_take_varuint(in); /* its size */
	}
}

void rt_line_program_open(struct rt_line_program *program, const struct rt_debug_file *file,
			  uint64_t offset, const char *folder)
{
	struct rt_cursor unit = rt_cursor_from(file->sections.of[RT_DEBUG_LINE], offset);
	struct header header = { .sections = &file->sections };
	struct rt_cursor *in = &header.in;
	unsigned version;

	unit = rt_take_unit(&unit, &header.width);
	version = rt_take_uint(&unit, 2);
	rt_take(&unit, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
	*in = rt_take(&unit, rt_take_uint(&unit, header.width));
	program->step = rt_take_uint(in, 1);
	rt_take(in, version >= 4 ? 2 : 1); /* operations in an instruction, and is_stmt */
	program->line_base = (int8_t)rt_take_uint(in, 1);
	program->line_range = rt_take_uint(in, 1);
	program->opcode_base = rt_take_uint(in, 1);
	program->argument_counts = rt_take(in, program->opcode_base - 1ULL).at;
	if (version >= 5) {
		take_described(&header, &program->folders);
		take_described(&header, &program->files);
	} else {
		take_fixed(program, in);
	}
	if (in->failed || version < 2 || version > 5 || !program->line_range ||
	    !rt_count(&program->folders)) {
		rt_truncate(&program->files, 0);
		return;
	}
	if (!*program->folders.items->name)
		program->folders.items->name = folder;
	program->code_start = file->code_start;
	program->unread = unit.at;
	program->end = unit.end;
}

enum outcome {
	GOES_ON,
	ROW,
	END
};

static enum outcome run_extended(struct rt_cursor *in, struct rt_line_state *state)
{
	struct rt_cursor body = rt_take_string(in);
	unsigned opcode = rt_take_uint(&body, 1);

	if (opcode == DW_LNE_set_address && rt_cursor_left(&body) <= sizeof(state->address))
		state->address = rt_take_uint(&body, rt_cursor_left(&body));
	return opcode == DW_LNE_end_sequence ? END : GOES_ON;
}

static inline enum outcome run_one(const struct rt_line_program *program, struct rt_cursor *in,
				   struct rt_line_state *state)
{
	unsigned opcode = *in->at++;

	if (opcode >= program->opcode_base) {
		opcode -= program->opcode_base;
		state->address += (uint64_t)(opcode / program->line_range) * program->step;
		state->line += program->line_base + opcode % program->line_range;
		return ROW;
	}
	switch (opcode) {
	case 0:
		return run_extended(in, state);
	case DW_LNS_copy:
		return ROW;
	case DW_LNS_advance_pc:
		state->address += rt_take_varuint(in) * program->step;
		break;
	case DW_LNS_advance_line:
		state->line += (uint32_t)rt_take_leb(in, true);
		break;
	case DW_LNS_set_file:
		state->file = rt_take_varuint(in);
		break;
	case DW_LNS_const_add_pc:
		state->address +=
			(255ULL - program->opcode_base) / program->line_range * program->step;
		break;
	case DW_LNS_fixed_advance_pc:
		state->address += rt_take_uint(in, 2);
		break;
	default:
		for (unsigned i = 0; i < program->argument_counts[opcode - 1]; i++)
			rt_take_varuint(in);
	}
	return GOES_ON;
}

/* Moves to the next row. False if that ends the sequence. */
static bool next_row(const struct rt_line_program *program, struct rt_line_state *state)
{
	struct rt_cursor in = rt_cursor(state->next, program->end - state->next);
	enum outcome outcome = GOES_ON;

	while (outcome == GOES_ON && rt_cursor_left(&in))
		outcome = run_one(program, &in, state);
	state->next = in.at;
	return outcome == ROW;
}

static void index_sequence(struct rt_line_program *program)
{
	struct rt_line_state state = { .next = program->unread, .file = 1, .line = 1 };
	bool more = next_row(program, &state);
	/* Linkers move a discarded function to 0, 1, -1 or -2. */
	bool discarded = (int64_t)state.address < (int64_t)program->code_start;

	while (more) {
		struct rt_line_state point = state;

		for (int i = 0; more && i < ROWS_PER_POINT; i++)
			more = next_row(program, &state);
		if (!discarded && rt_push(&program->points, point))
			rt_symbols_set(&program->spans,
				       (struct rt_symbol){ point.address,
							   state.address,
							   { rt_count(&program->points) - 1 } });
	}
	program->unread = state.next;
}

bool rt_line_program_find(struct rt_line_program *program, uint64_t address,
			  struct rt_line_state *row)
{
	const struct rt_symbol *span;
	struct rt_line_state state;

	while (!(span = rt_symbols_find(&program->spans, address)) &&
	       program->unread != program->end)
		index_sequence(program);
	if (!span)
		return false;
	state = program->points.items[span->name];
	do
		*row = state;
	while (next_row(program, &state) && state.address <= address);
	return true;
}

static void append_path(struct rt_buffer *path, const char *part)
{
	if (*part == '/')
		path->size = 0;
	if (path->size && path->data[path->size - 1] != '/')
		rt_put(path, "/", 1);
	rt_put(path, part, strlen(part));
}

uint32_t rt_line_program_file(struct rt_line_program *program, uint64_t number,
			      struct rt_line_rows *rows)
{
	struct rt_buffer path = { 0 };
	struct rt_line_file *file;

	if (number >= rt_count(&program->files))
		return 0;
	file = &program->files.items[number];
	if (file->id || !*file->name || file->folder >= rt_count(&program->folders))
		return file->id;
	append_path(&path, program->folders.items->name);
	if (file->folder)
		append_path(&path, program->folders.items[file->folder].name);
	append_path(&path, file->name);
	rt_put(&path, "", 1);
	if (!path.failed)
		file->id = rt_line_rows_file(rows, (const char *)path.data, file->md5);
	rt_buffer_free(&path);
	return file->id;
}
