// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/dwarf/lookup.h"

#include <dwarf.h>
#include <sys/param.h>

#include "user/base/numbers.h"
#include "user/base/sorted.h"
#include "user/profiler/symbols/dwarf/line_program.h"
#include "user/profiler/symbols/dwarf/walk.h"

/* The unit, a function in it, or a call that was inlined into one of the last two. */
struct scope {
	void *die;
	uint32_t first, count; /* the ranges of the scopes directly inside it, once it is entered */
	bool entered, named;
	struct rt_line_ids call; /* once it is named: its function, and where that was called */
};

struct rt_dwarf_unit {
	struct rt_dwarf_tree tree;
	struct rt_walker walker;
	struct rt_line_program lines;
	uint64_t code_start;
	rt_vector(struct scope) scopes; /* the unit's own is the first */
	rt_symbol_list ranges;		/* each names a scope; those of one parent are in order */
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
	rt_walker_open(&unit->walker, &unit->tree.root);
	rt_push(&unit->scopes, { .die = unit->tree.root.addr });
	rt_line_program_open(&unit->lines, dwarf->files.main,
			     rt_die_number(&root, DW_AT_stmt_list, UINT64_MAX),
			     rt_die_string(&root, DW_AT_comp_dir) ?: "");
	return unit;
}

static struct rt_dwarf_unit *find_unit(struct rt_dwarf *dwarf, uint64_t address)
{
	const struct rt_symbol *range;
	void **unit;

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

static void add_scope(struct rt_dwarf_unit *unit, Dwarf_Die *die)
{
	uint64_t base, start, end, number = rt_count(&unit->scopes);

	for (ptrdiff_t more = 0;
	     (more = rt_dwarf_ranges(&unit->tree, die, more, &base, &start, &end)) > 0;)
		if (start >= unit->code_start && start < end &&
		    (number < rt_count(&unit->scopes) ||
		     rt_push(&unit->scopes, { .die = die->addr })))
			rt_push(&unit->ranges, (struct rt_symbol){ start, end, { number } });
}

static int compare_ranges(const void *left, const void *right)
{
	const struct rt_symbol *a = left, *b = right;

	return RT_ORDER(a->start, b->start) ?: RT_ORDER(a->name, b->name);
}

/* Finds all of the unit's functions, or the calls that were inlined directly into another scope. */
static void enter(struct rt_dwarf_unit *unit, size_t number)
{
	Dwarf_Die parent = { .addr = unit->scopes.items[number].die };
	size_t first = rt_count(&unit->ranges), count;
	int deepest = INT_MAX;

	for (struct rt_walk walk = rt_walk_below(&unit->walker, &parent); rt_walk_next(&walk);) {
		bool is_call = walk.is.tag == DW_TAG_inlined_subroutine;
		bool is_function = walk.is.tag == DW_TAG_subprogram;

		if (walk.depth > deepest)
			continue;
		deepest = number && (is_call || is_function) ? walk.depth : INT_MAX;
		if (walk.is.has_code && (number ? is_call : is_function))
			add_scope(unit, &walk.die);
	}
	count = rt_count(&unit->ranges) - first;
	if (count > 1)
		qsort(unit->ranges.items + first, count, sizeof(struct rt_symbol), compare_ranges);
	unit->scopes.items[number].first = first;
	unit->scopes.items[number].count = count;
	unit->scopes.items[number].entered = true;
}

/* The number of the scope directly inside another that holds @address, or 0. */
static size_t find_inside(struct rt_dwarf_unit *unit, size_t number, uint64_t address)
{
	size_t first, past;

	if (!unit->scopes.items[number].entered)
		enter(unit, number);
	first = unit->scopes.items[number].first;
	past = rt_bisect(i, unit->scopes.items[number].count,
			 unit->ranges.items[first + i].start > address);
	return past && address < unit->ranges.items[first + past - 1].end
		       ? unit->ranges.items[first + past - 1].name
		       : 0;
}

static struct rt_line_ids call_of(struct rt_dwarf *dwarf, struct rt_dwarf_unit *unit,
				  struct scope *scope)
{
	Dwarf_Die die = { .addr = scope->die, .cu = unit->tree.root.cu };

	if (!scope->named)
		scope->call = (struct rt_line_ids){
			rt_function_id(&dwarf->names, &die, &dwarf->rows),
			rt_line_program_file(&unit->lines,
					     rt_die_number(&die, DW_AT_call_file, UINT64_MAX),
					     &dwarf->rows),
			rt_die_number(&die, DW_AT_call_line, 0),
		};
	scope->named = true;
	return scope->call;
}

size_t rt_dwarf_lookup(struct rt_dwarf *dwarf, uint64_t address,
		       struct rt_line_ids locations[RT_MAX_LOCATIONS])
{
	struct rt_dwarf_unit *unit = find_unit(dwarf, address);
	size_t path[RT_MAX_LOCATIONS + 1], count = 0;
	struct rt_line_ids place = { 0 };
	struct rt_line_state row;

	if (!unit || !rt_count(&unit->scopes))
		return 0;
	for (size_t at = 0; count <= RT_MAX_LOCATIONS && (at = find_inside(unit, at, address));)
		path[count++] = at;
	/* Past the limit, the innermost calls are left out. */
	if (count > RT_MAX_LOCATIONS)
		place = call_of(dwarf, unit, &unit->scopes.items[path[--count]]);
	else if (rt_line_program_find(&unit->lines, address, &row))
		place = (struct rt_line_ids){
			0, rt_line_program_file(&unit->lines, row.file, &dwarf->rows), row.line
		};
	*locations = place;
	for (size_t i = 0; i < count; i++) {
		struct rt_line_ids call =
			call_of(dwarf, unit, &unit->scopes.items[path[count - 1 - i]]);

		locations[i] = (struct rt_line_ids){ call.function, place.file, place.line };
		place = call;
	}
	return count ?: place.file != 0;
}
