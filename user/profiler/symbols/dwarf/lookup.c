// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/dwarf/lookup.h"

#include <dwarf.h>
#include <sys/param.h>

#include "user/profiler/symbols/dwarf/line_program.h"

#define MAX_NESTING 512
#define NO_CALLER UINT32_MAX

/* A function, or a call that was inlined into the scope @caller. */
struct scope {
	Dwarf_Die die;
	uint32_t caller;
	bool entered;		 /* the calls inlined directly into it are in the unit's ranges */
	bool named;		 /* @call is set */
	struct rt_line_ids call; /* its function, and the place where that was called */
};

struct rt_dwarf_unit {
	struct rt_dwarf_tree tree;
	struct rt_line_program lines;
	uint64_t code_start;
	rt_vector(struct scope) scopes;
	struct rt_symbols ranges; /* each of the innermost scope that is known so far */
	int searches;		  /* for functions: the second goes into every DIE */
};

/* Where copies of an inline function were merged, the linker has kept the first. */
static void add_unit_range(struct rt_dwarf *dwarf, int unit, uint64_t start, uint64_t end)
{
	if (unit >= 0 && start >= dwarf->files.main->code_start &&
	    !rt_symbols_find(&dwarf->ranges, start))
		rt_symbols_set(&dwarf->ranges, (struct rt_symbol){ start, end, { unit } });
}

static int add_unit(struct rt_dwarf *dwarf, uint64_t offset)
{
	return rt_dict_intern(rt_map_dict(&dwarf->units), &offset, sizeof(offset));
}

/* Not by dwarf_getaranges(), which needs every unit's header, and memory for discarded ranges. */
static void read_aranges(struct rt_dwarf *dwarf)
{
	for (struct rt_cursor all = dwarf->files.main->sections.of[RT_DEBUG_ARANGES];
	     rt_cursor_left(&all);) {
		const uint8_t *first = all.at;
		unsigned width;
		struct rt_cursor set = rt_cursor_from(rt_take_unit(&all, &width), 2);
		int unit = add_unit(dwarf, rt_take_uint(&set, width));
		size_t size = (rt_take_uint(&set, 2) & 0xff) == 4 ? 4 : 8; /* of an address */

		rt_take(&set, (first - set.at) & (2 * size - 1));
		while (rt_cursor_left(&set)) {
			uint64_t start = rt_take_uint(&set, size);

			add_unit_range(dwarf, unit, start, start + rt_take_uint(&set, size));
		}
	}
}

static bool find_root(const struct rt_dwarf *dwarf, Dwarf_Off offset, Dwarf_Die *root)
{
	Dwarf_Off next;
	size_t header;

	return !dwarf_nextcu(dwarf->files.dwarf, offset, &next, &header, NULL, NULL, NULL) &&
	       dwarf_offdie(dwarf->files.dwarf, offset + header, root);
}

/* clang lists none of its units in .debug_aranges. */
static void read_other_units(struct rt_dwarf *dwarf)
{
	uint64_t base, start, end;
	Dwarf_Die root;

	for (Dwarf_Off at = 0, next;
	     !dwarf_nextcu(dwarf->files.dwarf, at, &next, NULL, NULL, NULL, NULL); at = next) {
		if (rt_map_find(&dwarf->units, &at, sizeof(at)) || !find_root(dwarf, at, &root) ||
		    !(dwarf_hasattr(&root, DW_AT_ranges) || dwarf_hasattr(&root, DW_AT_high_pc)))
			continue;
		for (ptrdiff_t more = 0;
		     (more = dwarf_ranges(&root, more, &base, &start, &end)) > 0;)
			add_unit_range(dwarf, add_unit(dwarf, at), start, end);
	}
}

static struct rt_dwarf_unit *open_unit(const struct rt_dwarf *dwarf, Dwarf_Off offset)
{
	struct rt_dwarf_unit *unit;
	Dwarf_Die root;

	if (!find_root(dwarf, offset, &root) || !(unit = calloc(1, sizeof(*unit))))
		return NULL;
	unit->code_start = dwarf->files.main->code_start;
	unit->tree = rt_dwarf_tree_of(&dwarf->files, &root);
	rt_line_program_open(&unit->lines, dwarf->files.main,
			     rt_die_number(&root, DW_AT_stmt_list, UINT64_MAX),
			     rt_die_string(&root, DW_AT_comp_dir) ?: "");
	return unit;
}

static struct rt_dwarf_unit *find_unit(struct rt_dwarf *dwarf, uint64_t address)
{
	const struct rt_symbol *range;
	struct rt_dwarf_unit **unit;

	if (!dwarf->read_aranges)
		read_aranges(dwarf);
	dwarf->read_aranges = true;
	if (!dwarf->read_units && !rt_symbols_find(&dwarf->ranges, address)) {
		read_other_units(dwarf);
		dwarf->read_units = true;
	}
	range = rt_symbols_find(&dwarf->ranges, address);
	if (!range)
		return NULL;
	unit = rt_dict_value(&dwarf->units.dict, range->name);
	return *unit = *unit
			       ?: open_unit(dwarf, *(const Dwarf_Off *)rt_dict_key(
							   &dwarf->units.dict, range->name, NULL));
}

/* A call takes its addresses from its caller. A function that is found again takes none. */
static void add_scope(struct rt_dwarf_unit *unit, Dwarf_Die *die, uint32_t caller)
{
	uint64_t base, start, end, number = rt_count(&unit->scopes);

	for (ptrdiff_t more = 0;
	     (more = rt_dwarf_ranges(&unit->tree, die, more, &base, &start, &end)) > 0;) {
		const struct rt_symbol *known = rt_symbols_find(&unit->ranges, start);

		if (start < unit->code_start || (caller == NO_CALLER && known))
			continue;
		if (number < rt_count(&unit->scopes) ||
		    rt_push(&unit->scopes, { *die, .caller = caller }))
			rt_symbols_set(&unit->ranges, (struct rt_symbol){ start, end, { number } });
	}
}

/* Whether the search goes into a DIE. Only a local class has functions deep inside another. */
static bool visit(struct rt_dwarf_unit *unit, Dwarf_Die *die, uint32_t caller)
{
	int tag = dwarf_tag(die);

	if (caller != NO_CALLER) {
		if (tag == DW_TAG_inlined_subroutine)
			add_scope(unit, die, caller);
		return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		       tag == DW_TAG_catch_block;
	}
	if (tag == DW_TAG_subprogram &&
	    (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges)))
		add_scope(unit, die, caller);
	return unit->searches > 1 || tag == DW_TAG_namespace || tag == DW_TAG_module;
}

/*
 * Adds the functions below @parent, or the calls inlined into @caller. Returns the address that
 * follows its children, or NULL: dwarf_siblingof() would go through them again to find that.
 */
static uint8_t *search(struct rt_dwarf_unit *unit, Dwarf_Die *parent, uint32_t caller, int depth)
{
	Dwarf_Die die, next;

	if (depth == MAX_NESTING || dwarf_child(parent, &die))
		return NULL;
	for (;; die = next) {
		uint8_t *past =
			visit(unit, &die, caller) ? search(unit, &die, caller, depth + 1) : NULL;

		next = (Dwarf_Die){ .addr = past, .cu = die.cu };
		if (past >= unit->tree.end)
			return NULL;
		if (past ? !*past : dwarf_siblingof(&die, &next))
			return next.addr ? (uint8_t *)next.addr + 1 : NULL;
	}
}

/* NULL if the address is in no function. */
static struct scope *find_scope(struct rt_dwarf_unit *unit, uint64_t address)
{
	for (;;) {
		const struct rt_symbol *range = rt_symbols_find(&unit->ranges, address);
		struct scope *scope = range ? &unit->scopes.items[range->name] : NULL;
		Dwarf_Die die = scope ? scope->die : unit->tree.root;

		if (scope ? scope->entered : unit->searches++ >= 2)
			return scope;
		if (scope)
			scope->entered = true;
		search(unit, &die, scope ? range->name : NO_CALLER, 0);
	}
}

static struct rt_line_ids call_of(struct rt_dwarf *dwarf, struct rt_dwarf_unit *unit,
				  struct scope *scope)
{
	if (!scope->named)
		scope->call = (struct rt_line_ids){
			rt_function_id(&dwarf->names, &scope->die, &dwarf->rows),
			rt_line_program_file(
				&unit->lines,
				rt_die_number(&scope->die, DW_AT_call_file, UINT64_MAX),
				&dwarf->rows),
			rt_die_number(&scope->die, DW_AT_call_line, 0),
		};
	scope->named = true;
	return scope->call;
}

size_t rt_dwarf_lookup(struct rt_dwarf *dwarf, uint64_t address,
		       struct rt_line_ids locations[RT_MAX_LOCATIONS])
{
	struct rt_dwarf_unit *unit = find_unit(dwarf, address);
	struct scope *scope = unit ? find_scope(unit, address) : NULL;
	struct rt_line_ids place = { 0 };
	struct rt_line_state row;
	size_t count = 0;

	if (unit && rt_line_program_find(&unit->lines, address, &row))
		place = (struct rt_line_ids){
			0, rt_line_program_file(&unit->lines, row.file, &dwarf->rows), row.line
		};
	*locations = place;
	for (; scope;
	     scope = scope->caller == NO_CALLER ? NULL : &unit->scopes.items[scope->caller]) {
		struct rt_line_ids call = call_of(dwarf, unit, scope);

		/* Past the limit, each takes the place of the last, so the outermost stays. */
		count = MIN(count + 1, RT_MAX_LOCATIONS);
		locations[count - 1] =
			(struct rt_line_ids){ call.function, place.file, place.line };
		place = call;
	}
	return count ?: place.file != 0;
}
