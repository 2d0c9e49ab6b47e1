// SPDX-License-Identifier: MIT
/* A line program, and a unit's DIEs with their abbreviations. */
#include <dwarf.h>
#include <gelf.h>

#include "tests/fuzz/fuzz.h"
#include "user/profiler/symbols/dwarf/line_program.h"
#include "user/profiler/symbols/dwarf/walk.h"

static const enum rt_debug_section parts[] = { RT_DEBUG_LINE, RT_DEBUG_LINE_STR, RT_DEBUG_STR,
					       RT_DEBUG_INFO, RT_DEBUG_ABBREV };

// clang-format off
static const uint8_t old_header[] = {
	4, 0, 29, 0, 0, 0, 1, 1, 1, -5, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1,
	'd', 0, 0, 'a', '.', 'c', 0, 1, 0, 0, 0,
};
static const uint8_t new_header[] = {
	5, 0, 8, 0, 53, 0, 0, 0, 1, 1, 1, -5, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1,
	1, DW_LNCT_path, DW_FORM_line_strp, 1, 0, 0, 0, 0,
	3, DW_LNCT_path, DW_FORM_string, DW_LNCT_directory_index, DW_FORM_udata,
	DW_LNCT_MD5, DW_FORM_data16, 1, 'a', 0, 0, [60] = 1,
};
static const uint8_t opcodes[] = {
	0, 9, DW_LNE_set_address, 16, 0, 0, 0, 0, 0, 0, 0, DW_LNS_copy, 0x21, DW_LNS_advance_line, 0x7f,
	DW_LNS_set_column, 3, DW_LNS_set_file, 0, DW_LNS_const_add_pc, 0x30,
	DW_LNS_fixed_advance_pc, 1, 0, DW_LNS_advance_pc, 4, 0, 1, DW_LNE_end_sequence,
};
static const uint8_t info[] = { 20, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8, 1, 'u', 0, 2, 1, 9, 4, 2, 0, 4, 0, 0, 0 };
static const uint8_t abbreviations[] = {
	1, DW_TAG_compile_unit, 1, DW_AT_name, DW_FORM_string, 0, 0,
	2, DW_TAG_subprogram, 1, DW_AT_frame_base, DW_FORM_exprloc, DW_AT_high_pc, DW_FORM_udata, 0, 0, 0,
};
// clang-format on

static void add_seed(const uint8_t *header, size_t size)
{
	struct rt_buffer seed = { 0 }, unit = { 0 };

	rt_put_uint(&unit, size + sizeof(opcodes), 4);
	rt_put(&unit, header, size);
	rt_put(&unit, opcodes, sizeof(opcodes));
	fuzz_put_part(&seed, unit.data, unit.size);
	fuzz_put_part(&seed, "/d", 3);
	fuzz_put_part(&seed, "e", 2);
	fuzz_put_part(&seed, info, sizeof(info));
	fuzz_put_part(&seed, abbreviations, sizeof(abbreviations));
	fuzz_seed(&seed);
	rt_buffer_free(&unit);
}

void fuzz_make_seeds(void)
{
	add_seed(old_header, sizeof(old_header));
	add_seed(new_header, sizeof(new_header));
}

static void touch_row(enum nt_lines_event id, const struct rt_buffer *payload)
{
	require(id == NT_LINES_FILE && payload->size < RT_RESOLVER_PACKET);
	fuzz_touch(payload->data, payload->size);
}

static void run_lines(const struct rt_debug_file *file)
{
	struct rt_line_rows rows = { .root = -1, .next_id = 1, .write = touch_row };
	struct rt_line_program program = { 0 };
	struct rt_line_state row;

	rt_line_program_open(&program, file, 0, "/work");
	for (uint64_t address = 0; address < 64; address++) {
		if (!rt_line_program_find(&program, address, &row))
			continue;
		require(row.address <= address);
		rt_line_program_file(&program, row.file, &rows);
	}
	rt_vector_free(&program.folders);
	rt_vector_free(&program.files);
	rt_vector_free(&program.points);
	rt_symbols_free(&program.spans);
	rt_dict_free(&rows.ids.dict);
	rt_buffer_free(&rows.payload);
}

static void walk_unit(const struct rt_debug_sections *sections)
{
	Dwarf *dwarf = rt_debug_sections_open(sections);
	Elf *elf = dwarf_getelf(dwarf);
	char *headers = elf_rawfile(elf, NULL);
	struct rt_walker walker;
	Dwarf_Die root;
	Dwarf_CU *unit;

	if (!dwarf_get_units(dwarf, NULL, &unit, NULL, NULL, &root, NULL) && root.addr) {
		rt_walker_open(&walker, &root);
		for (struct rt_walk walk = rt_walk_below(&walker, &root); rt_walk_next(&walk);)
			require(walk.depth > 0 &&
				(uint8_t *)walk.die.addr < sections->of[RT_DEBUG_INFO].end);
		rt_walker_free(&walker);
	}
	dwarf_end(dwarf);
	elf_end(elf);
	free(headers);
}

void fuzz_one(struct fuzz_input input)
{
	struct rt_debug_file file = { .code_start = 8 };

	elf_version(EV_CURRENT);
	for (size_t i = 0; i < COUNT(parts); i++) {
		struct fuzz_input part = fuzz_part(&input);

		file.sections.of[parts[i]] = rt_cursor(fuzz_copy(part), part.size);
	}
	run_lines(&file);
	if (rt_cursor_left(&file.sections.of[RT_DEBUG_INFO]))
		walk_unit(&file.sections);
	for (size_t i = 0; i < COUNT(parts); i++)
		free((void *)file.sections.of[parts[i]].at);
}
