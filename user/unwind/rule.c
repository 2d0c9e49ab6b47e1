// SPDX-License-Identifier: MIT
#include "user/unwind/rule.h"

/* @bytes in units of @unit; -1 unless that is a whole number from 0 to @most. */
static int64_t units(int64_t bytes, int64_t unit, int64_t most)
{
	return bytes < 0 || bytes % unit || bytes / unit > most ? -1 : bytes / unit;
}

#if RT_AARCH64

static int64_t link_slot(const struct rt_cfi_value *link, int64_t size)
{
	int64_t below = units(-(int64_t)link->offset, 8, RT_SLOT_FROM_BASE - 1);
	int64_t above = units(size + link->offset, 8, RT_SLOT_FROM_BASE - 1);

	if (link->how != RT_CFI_AT_CFA)
		return link->how == RT_CFI_SAME ? RT_SLOT_SAME : -1;
	return below > 0 ? below : above >= 0 ? RT_SLOT_FROM_BASE + above : -1;
}

static uint32_t fp_slot(const struct rt_cfi_value *fp, const struct rt_cfi_value *link)
{
	int64_t distance = (int64_t)fp->offset - (link->how == RT_CFI_AT_CFA ? link->offset : 0);
	int64_t above = units(distance, 8, RT_SLOT_LOST - 2);

	if (fp->how != RT_CFI_AT_CFA)
		return fp->how == RT_CFI_SAME ? RT_SLOT_SAME : RT_SLOT_LOST;
	return distance == -8 ? 1 : above > 0 ? above + 1 : RT_SLOT_LOST;
}

static uint32_t frame_rule(const struct rt_cfi_state *state)
{
	const struct rt_cfi_value *cfa = &state->of[RT_CFI_CFA], *link = &state->of[RT_CFI_RETURN];
	int64_t size = units(cfa->offset, RT_SIZE_UNIT, RT_MAX_RULE_SIZE);
	int64_t slot = link_slot(link, cfa->offset);

	if (cfa->how != RT_CFI_REGISTER || size < 0 || slot < 0 ||
	    (cfa->base != RT_DWARF_SP && cfa->base != RT_DWARF_FP))
		return RT_RULE_UNSUPPORTED;
	return RT_RULE(cfa->base == RT_DWARF_SP ? RT_KIND_SP : RT_KIND_FP,
		       fp_slot(&state->of[RT_CFI_FP], link), slot, size);
}

#else

#define DWARF_RAX 0
#define DWARF_RDI 5
#define MAX_REST (RT_MAX_RULE_SIZE >> 9)

static uint32_t slot(const struct rt_cfi_value *value, bool realigned)
{
	int64_t words = -1;

	if (value->how == RT_CFI_SAME)
		return RT_SLOT_SAME;
	if (!realigned && value->how == RT_CFI_AT_CFA)
		words = units(-(int64_t)value->offset, 8, RT_SLOT_LOST);
	if (realigned && value->how == RT_CFI_AT_REGISTER && value->base == RT_DWARF_FP)
		words = units(8 - (int64_t)value->offset, 8, RT_SLOT_LOST);
	return words > 0 ? words : RT_SLOT_LOST;
}

/* A rule without its slots. */
static uint32_t sized(enum rt_rule_kind kind, int64_t size)
{
	return size < 0 ? RT_RULE_UNSUPPORTED : RT_RULE(kind, 0, 0, size);
}

static uint32_t split(enum rt_rule_kind kind, int64_t low, int64_t rest_bytes)
{
	if (low < 0 || units(rest_bytes < 0 ? -rest_bytes : rest_bytes, 8, MAX_REST) < 0)
		return RT_RULE_UNSUPPORTED;
	return RT_RULE(kind, 0, 0, low + rest_bytes / 8 * 256);
}

static uint32_t cfa_rule(const struct rt_cfi_value *cfa)
{
	int64_t size = units(cfa->offset, 8, RT_MAX_RULE_SIZE);

	if (cfa->how == RT_CFI_PLT)
		return sized(RT_KIND_PLT, cfa->addend);
	if (cfa->how == RT_CFI_AT_REGISTER && cfa->base == RT_DWARF_SP)
		return split(RT_KIND_INDIRECT, units(cfa->addend, 8, 255), cfa->offset);
	if (cfa->how == RT_CFI_AT_REGISTER && cfa->base == RT_DWARF_FP && !cfa->addend)
		return sized(RT_KIND_REALIGNED, units(-(int64_t)cfa->offset, 8, RT_MAX_RULE_SIZE));
	if (cfa->how != RT_CFI_REGISTER)
		return RT_RULE_UNSUPPORTED;
	switch (cfa->base) {
	case RT_DWARF_SP:
		return sized(RT_KIND_SP, size);
	case RT_DWARF_FP:
		return sized(RT_KIND_FP, size);
	case RT_DWARF_RBX:
		return sized(RT_KIND_RBX, size);
	case DWARF_RAX:
		return split(RT_KIND_SCRATCH, RT_RAX, cfa->offset);
	case 9 ... 11:
		return split(RT_KIND_SCRATCH, RT_R9 + cfa->base - 9, cfa->offset);
	default:
		return RT_RULE_UNSUPPORTED;
	}
}

static bool on_stack_at(const struct rt_cfi_value *value, int word)
{
	return value->how == RT_CFI_AT_REGISTER && value->base == RT_DWARF_SP &&
	       value->offset == 8 * word;
}

static uint32_t frame_rule(const struct rt_cfi_state *state)
{
	const struct rt_cfi_value *pc = &state->of[RT_CFI_RETURN];
	uint32_t rule = cfa_rule(&state->of[RT_CFI_CFA]);
	bool realigned = RT_RULE_KIND(rule) == RT_KIND_REALIGNED;

	/* Other code calls itself a signal frame too, so the layout decides. */
	if (on_stack_at(&state->of[RT_CFI_CFA], RT_SIGNAL_SP) && on_stack_at(pc, RT_SIGNAL_PC))
		return RT_RULE_SIGNAL;
	/* glibc's CFI still names rdi after vfork has pushed it back. */
	if (pc->how == RT_CFI_REGISTER && pc->base == DWARF_RDI && rule == RT_RULE_ENTRY)
		return rule;
	if (pc->how == RT_CFI_REGISTER && pc->base == DWARF_RDI && rule == sized(RT_KIND_SP, 0))
		return RT_RULE_VFORK;
	if (pc->how != RT_CFI_AT_CFA || pc->offset != -8 || rule == RT_RULE_UNSUPPORTED)
		return RT_RULE_UNSUPPORTED;
	return rule | RT_RULE(0, slot(&state->of[RT_CFI_FP], realigned),
			      slot(&state->of[RT_CFI_RBX], realigned), 0);
}

#endif

uint32_t rt_rule_of(const struct rt_cfi_state *state)
{
	return state->of[RT_CFI_RETURN].how == RT_CFI_UNDEFINED ? RT_RULE_END : frame_rule(state);
}
