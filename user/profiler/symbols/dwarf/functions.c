// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/dwarf/functions.h"

#include <dwarf.h>
#include <stdio.h>
#include <sys/param.h>

#include "user/base/sorted.h"
#include "user/profiler/symbols/demangle/demangle.h"
#include "user/profiler/symbols/dwarf/walk.h"

#define MAX_REFERENCES 16
#define MAX_SCOPES 64

/* What a DIE says of its function, with those that it refers to. The nearest one counts. */
struct facts {
	const char *linkage, *name;
	Dwarf_Word line;
	Dwarf_Attribute reference; /* to the next DIE, if it has a code */
	Dwarf_Die declaration;	   /* the last, which lies in the function's scope */
};

static int note_attribute(Dwarf_Attribute *attribute, void *context)
{
	struct facts *facts = context;
	unsigned code = attribute->code;

	if (code == DW_AT_linkage_name || code == DW_AT_MIPS_linkage_name)
		facts->linkage = facts->linkage ?: dwarf_formstring(attribute);
	else if (code == DW_AT_name)
		facts->name = facts->name ?: dwarf_formstring(attribute);
	else if (code == DW_AT_decl_line && !facts->line)
		dwarf_formudata(attribute, &facts->line);
	else if (code == DW_AT_abstract_origin || code == DW_AT_specification)
		facts->reference = *attribute;
	return DWARF_CB_OK;
}

static struct facts facts_of(Dwarf_Die die)
{
	struct facts facts = { 0 };
	int left = MAX_REFERENCES;

	do {
		facts.declaration = die;
		facts.reference.code = 0;
		dwarf_getattrs(&die, note_attribute, &facts, 0);
	} while (facts.reference.code && left-- && dwarf_formref_die(&facts.reference, &die));
	return facts;
}

/* A DIE is added when the first subprogram below it is. */
static void read_nesting(rt_nesting *nesting, Dwarf_Die *root)
{
	uint32_t offsets[MAX_SCOPES], added[MAX_SCOPES] = { 0 }; /* by depth, as a parent */
	struct rt_walker walker;
	int known = 0; /* the depth down to which they are added */

	rt_walker_open(&walker, root);
	for (struct rt_walk walk = rt_walk_below(&walker, root); rt_walk_next(&walk);) {
		if (walk.depth >= MAX_SCOPES)
			continue;
		offsets[walk.depth] = (uint8_t *)walk.die.addr - (uint8_t *)root->addr;
		known = MIN(known, walk.depth - 1);
		for (; walk.is.tag == DW_TAG_subprogram && known < walk.depth; known++) {
			rt_push(nesting, { offsets[known + 1], added[known] });
			added[known + 1] = rt_count(nesting);
		}
	}
	rt_walker_free(&walker);
}

/* Gives the DIEs around the subprogram @die, from the inside out, up to a function. */
static size_t find_scopes(struct rt_function_names *names, Dwarf_Die *root, const Dwarf_Die *die,
			  Dwarf_Die scopes[MAX_SCOPES])
{
	rt_nesting *nesting = rt_map_put(&names->units, &root->addr, sizeof(root->addr));
	size_t offset = (uint8_t *)die->addr - (uint8_t *)root->addr, count = 0, at;

	if (!nesting)
		return 0;
	if (!rt_count(nesting))
		read_nesting(nesting, root);
	at = rt_bisect(i, rt_count(nesting), nesting->items[i].offset >= offset);
	if (at == rt_count(nesting) || nesting->items[at].offset != offset || nesting->bytes.failed)
		return 0;
	while ((at = nesting->items[at].parent)) {
		scopes[count] =
			(Dwarf_Die){ .addr = (uint8_t *)root->addr + nesting->items[--at].offset,
				     .cu = root->cu };
		if (dwarf_tag(&scopes[count++]) == DW_TAG_subprogram)
			break;
	}
	return count;
}

static void put(struct rt_function_names *names, const char *text)
{
	rt_put(&names->name, text, strlen(text));
}

static void put_function(struct rt_function_names *names, struct facts *facts, int depth);

/* A lambda's type has no name. Its line tells it from the others in its function. */
static void put_scope(struct rt_function_names *names, Dwarf_Die *scope, bool is_lambda, int depth)
{
	const char *name = dwarf_diename(scope);
	char made[40] = "";
	struct facts facts;

	switch (dwarf_tag(scope)) {
	case DW_TAG_subprogram:
		facts = facts_of(*scope);
		put_function(names, &facts, depth + 1);
		break;
	case DW_TAG_namespace:
		put(names, name ?: "(anonymous namespace)");
		break;
	case DW_TAG_class_type:
	case DW_TAG_enumeration_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		if (!name || *name == '<')
			snprintf(made, sizeof(made), "{%s:%u}", is_lambda ? "lambda" : "type",
				 (unsigned)rt_die_number(scope, DW_AT_decl_line, 0));
		put(names, name && !*made ? name : made);
		break;
	default:
		return;
	}
	put(names, "::");
}

static bool is_c(Dwarf_Die *unit)
{
	uint64_t language = rt_die_number(unit, DW_AT_language, 0);

	return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == DW_LANG_Go;
}

static void put_scopes(struct rt_function_names *names, struct facts *facts, int depth)
{
	Dwarf_Die scopes[MAX_SCOPES], root;

	if (!dwarf_diecu(&facts->declaration, &root, NULL, NULL) || is_c(&root))
		return;
	for (size_t i = find_scopes(names, &root, &facts->declaration, scopes); i--;)
		put_scope(names, &scopes[i], !strncmp(facts->name, "operator()", 10), depth);
}

static void put_function(struct rt_function_names *names, struct facts *facts, int depth)
{
	const char *plain =
		facts->linkage ? rt_symbol_demangle(facts->linkage, &names->spare) : NULL;

	if (plain && (!facts->name || strncmp(plain, "_Z", 2) != 0)) {
		put(names, plain);
	} else if (facts->name) {
		if (depth < MAX_REFERENCES)
			put_scopes(names, facts, depth);
		put(names, facts->name);
	}
}

static uint32_t write_row(struct rt_function_names *names, Dwarf_Die *die,
			  struct rt_line_rows *rows)
{
	struct facts facts = facts_of(*die);

	rt_buffer_clear(&names->name);
	put_function(names, &facts, 0);
	rt_put(&names->name, "", 1);
	if (names->name.failed || names->name.size == 1)
		return 0;
	return rt_line_rows_function(rows, (const char *)names->name.data,
				     rt_symbol_parameters(facts.linkage ?: "", &names->spare),
				     facts.line);
}

uint32_t rt_function_id(struct rt_function_names *names, Dwarf_Die *die, struct rt_line_rows *rows)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;
	uint32_t *id;

	if (dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin))
		die = &origin;
	id = rt_map_put(&names->ids, &die->addr, sizeof(die->addr));
	if (id && !*id)
		*id = write_row(names, die, rows);
	return id ? *id : 0;
}
