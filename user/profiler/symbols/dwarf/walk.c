// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/dwarf/walk.h"

#include <dwarf.h>

#include "user/profiler/symbols/dwarf/sections.h"
#include "user/profiler/symbols/elf_file.h"

#define MAX_CODE (1 << 20)

/* A step passes so many bytes, above these bits, and then one value whose size varies. */
enum step {
	LAST,
	LEB,
	STRING,
	BLOCK,
	BLOCK1,
	BLOCK2,
	BLOCK4,
	UNKNOWN,
	BYTE
};

static uint32_t step_of(const struct rt_walker *walker, unsigned form)
{
	// clang-format off
	switch (form) {
	case DW_FORM_flag_present: case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_flag: case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return BYTE;
	case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
		return 2 * BYTE;
	case DW_FORM_strx3: case DW_FORM_addrx3:
		return 3 * BYTE;
	case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_strx4: case DW_FORM_addrx4:
	case DW_FORM_ref_sup4:
		return 4 * BYTE;
	case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sig8: case DW_FORM_ref_sup8:
		return 8 * BYTE;
	case DW_FORM_data16:
		return 16 * BYTE;
	case DW_FORM_addr:
		return walker->address_size * BYTE;
	case DW_FORM_ref_addr:
		return (walker->version == 2 ? walker->address_size : walker->offset_size) * BYTE;
	case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_sec_offset: case DW_FORM_strp_sup:
	case DW_FORM_GNU_ref_alt: case DW_FORM_GNU_strp_alt:
		return walker->offset_size * BYTE;
	case DW_FORM_sdata: case DW_FORM_udata: case DW_FORM_ref_udata: case DW_FORM_strx:
	case DW_FORM_addrx: case DW_FORM_loclistx: case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index: case DW_FORM_GNU_str_index:
		return LEB;
	case DW_FORM_string:	return STRING;
	case DW_FORM_exprloc:
	case DW_FORM_block:	return BLOCK;
	case DW_FORM_block1:	return BLOCK1;
	case DW_FORM_block2:	return BLOCK2;
	case DW_FORM_block4:	return BLOCK4;
	default:		return UNKNOWN;
	}
	// clang-format on
}

/* NULL if the unit has no such code. */
static __attribute__((cold)) const struct rt_abbreviation *learn(struct rt_walker *walker,
								 uint64_t code, Dwarf_Die die)
{
	struct rt_abbreviation is = { rt_count(&walker->steps) + 1, dwarf_tag(&die),
				      dwarf_haschildren(&die) > 0, false },
			       *place;
	uint32_t step = 0;
	unsigned name, form;

	if (!is.tag || code > MAX_CODE)
		return NULL;
	for (size_t i = 0; !dwarf_getabbrevattr(die.abbrev, i, &name, &form, NULL); i++) {
		is.has_code |= name == DW_AT_high_pc || name == DW_AT_ranges;
		step += step_of(walker, form);
		if (step % BYTE && rt_push(&walker->steps, step))
			step = 0;
	}
	rt_push(&walker->steps, step);
	place = walker->steps.bytes.failed ? NULL : rt_grow_to(&walker->abbreviations, code);
	if (place)
		*place = is;
	return place;
}

static inline void pass_attributes(struct rt_cursor *in, const uint32_t *step)
{
	for (;; step++) {
		rt_take(in, *step / BYTE);
		if (*step % BYTE == LAST)
			return;
		if (*step % BYTE == LEB)
			rt_take_varuint(in);
		else if (*step % BYTE == STRING)
			rt_take_terminated(in);
		else if (*step % BYTE == BLOCK)
			rt_take_string(in);
		else if (*step % BYTE == UNKNOWN)
			rt_cursor_fail(in);
		else
			rt_take(in, rt_take_uint(in, 1 << (*step % BYTE - BLOCK1)));
	}
}

static inline bool advance(struct rt_walk *walk, bool to_any)
{
	struct rt_walker *walker = walk->walker;
	struct rt_cursor in = walk->in;

	while (rt_cursor_left(&in) && (walk->next_depth > 0 || to_any)) {
		void *start = (void *)in.at;
		uint64_t code = rt_take_varuint(&in);
		const struct rt_abbreviation *is = code < rt_count(&walker->abbreviations)
							   ? &walker->abbreviations.items[code]
							   : NULL;

		if (!code) {
			walk->next_depth--;
			continue;
		}
		if (!is || !is->steps)
			is = learn(walker, code, (Dwarf_Die){ .addr = start, .cu = walker->unit });
		if (!is)
			break;
		pass_attributes(&in, &walker->steps.items[is->steps - 1]);
		if (!is->has_children && !is->has_code && is->tag != DW_TAG_subprogram && !to_any)
			continue;
		walk->in = in;
		walk->die = (Dwarf_Die){ .addr = start, .cu = walker->unit };
		walk->is = *is;
		walk->depth = walk->next_depth;
		walk->next_depth += is->has_children;
		return true;
	}
	return false;
}

bool rt_walk_next(struct rt_walk *walk)
{
	return advance(walk, false);
}

struct rt_walk rt_walk_below(struct rt_walker *walker, const Dwarf_Die *parent)
{
	struct rt_walk walk = { walker, .in = { parent->addr, walker->end, false } };

	if (walk.in.at < walk.in.end)
		advance(&walk, true);
	return walk;
}

void rt_walker_open(struct rt_walker *walker, Dwarf_Die *root)
{
	Elf_Data *section = rt_elf_section(dwarf_getelf(dwarf_cu_getdwarf(root->cu)), ".debug_info",
					   &(GElf_Shdr){ 0 });
	struct rt_cursor unit = { (uint8_t *)root->addr - dwarf_cuoffset(root),
				  (uint8_t *)section->d_buf + section->d_size, false };
	Dwarf_Half version = 0;
	unsigned width;

	*walker = (struct rt_walker){ root->cu, .end = rt_take_unit(&unit, &width).end };
	dwarf_cu_info(root->cu, &version, NULL, NULL, NULL, NULL, &walker->address_size,
		      &walker->offset_size);
	walker->version = version;
}

void rt_walker_free(struct rt_walker *walker)
{
	rt_vector_free(&walker->abbreviations);
	rt_vector_free(&walker->steps);
}
