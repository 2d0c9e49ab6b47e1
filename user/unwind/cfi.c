// SPDX-License-Identifier: MIT
/* Runs a function's CFI instructions: DWARF 5, section 6.4.2. */
#include "user/unwind/cfi.h"

#include <string.h>

#define NEGATE_RA_STATE_WITH_PC 0x2c /* dwarf.h lacks it */

static const struct rt_cfi_value unsupported = { .how = RT_CFI_UNSUPPORTED };

/* A number too large for its field becomes one that no rule can hold. */
static struct rt_cfi_value value_of(enum rt_cfi_how how, uint64_t base, uint64_t offset)
{
	return (struct rt_cfi_value){ .how = how,
				      .base = base < UINT8_MAX ? base : UINT8_MAX,
				      .offset = (int64_t)offset == (int32_t)offset ? (int32_t)offset
										   : INT32_MAX };
}

static enum rt_cfi_column column(const struct rt_cfi_run *run, uint64_t number)
{
	if (number == run->function.return_column)
		return RT_CFI_RETURN;
	if (number == RT_DWARF_FP)
		return RT_CFI_FP;
	return number == RT_DWARF_RBX ? RT_CFI_RBX : RT_CFI_OTHER;
}

/* An expression's first operation, if it is a register plus an offset. */
static struct rt_cfi_value read_based(struct rt_cursor *expression, enum rt_cfi_how how)
{
	uint64_t base = rt_take_uint(expression, 1) - DW_OP_breg0;
	uint64_t offset = rt_take_leb(expression, true);

	return base < 32 && !expression->failed ? value_of(how, base, offset) : unsupported;
}

static struct rt_cfi_value saved_by_expression(struct rt_cursor expression)
{
	struct rt_cfi_value value = read_based(&expression, RT_CFI_AT_REGISTER);

	return expression.at == expression.end ? value : unsupported;
}

static struct rt_cfi_value cfa_by_expression(struct rt_cursor expression)
{
	/* rsp + 8 + (((rip & 15) >= N) << 3), where N's literal stands between the two. */
	static const uint8_t plt_head[] = { 0x77, 0x08, 0x80, 0x00, 0x3f, 0x1a };
	static const uint8_t plt_tail[] = { 0x2a, 0x33, 0x24, 0x22 };
	const uint8_t *bytes = expression.at;
	struct rt_cfi_value value;
	uint64_t addend = 0;

	if (expression.end - bytes == 11 && !memcmp(bytes, plt_head, 6) &&
	    !memcmp(bytes + 7, plt_tail, 4) && (bytes[6] & 0xf0) == DW_OP_lit0)
		return (struct rt_cfi_value){ .how = RT_CFI_PLT, .addend = bytes[6] - DW_OP_lit0 };
	value = read_based(&expression, RT_CFI_AT_REGISTER);
	if (rt_take_uint(&expression, 1) != DW_OP_deref)
		return unsupported;
	if (expression.at < expression.end)
		addend = rt_take_uint(&expression, 1) == DW_OP_plus_uconst
				 ? rt_take_varuint(&expression)
				 : UINT64_MAX;
	value.addend = addend;
	return expression.at == expression.end && !expression.failed && addend <= UINT16_MAX
		       ? value
		       : unsupported;
}

static uint64_t read_factored(const struct rt_cfi_run *run, struct rt_cursor *code, bool is_signed)
{
	return rt_take_leb(code, is_signed) * run->function.data_factor;
}

static void define_cfa(struct rt_cfi_run *run, struct rt_cursor *code, unsigned operation)
{
	struct rt_cfi_value *cfa = &run->state.of[RT_CFI_CFA];
	bool new_base = operation != DW_CFA_def_cfa_offset && operation != DW_CFA_def_cfa_offset_sf;
	uint64_t base = new_base ? rt_take_varuint(code) : cfa->base, offset = cfa->offset;

	if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
		offset = rt_take_varuint(code);
	else if (operation != DW_CFA_def_cfa_register)
		offset = read_factored(run, code, true);
	/* Half of a register and an offset means nothing after an expression. */
	if (cfa->how == RT_CFI_REGISTER || operation == DW_CFA_def_cfa ||
	    operation == DW_CFA_def_cfa_sf)
		*cfa = value_of(RT_CFI_REGISTER, base, offset);
	else
		*cfa = unsupported;
}

static struct rt_cfi_value read_saved(const struct rt_cfi_run *run, struct rt_cursor *code,
				      unsigned operation, enum rt_cfi_column of)
{
	switch (operation) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return value_of(RT_CFI_AT_CFA, 0,
				read_factored(run, code, operation == DW_CFA_offset_extended_sf));
	case DW_CFA_restore_extended:
		return run->initial.of[of];
	case DW_CFA_undefined:
		return value_of(RT_CFI_UNDEFINED, 0, 0);
	case DW_CFA_same_value:
		return value_of(RT_CFI_SAME, 0, 0);
	case DW_CFA_register:
		return value_of(RT_CFI_REGISTER, rt_take_varuint(code), 0);
	case DW_CFA_expression:
		return saved_by_expression(rt_take_string(code));
	case DW_CFA_val_expression:
		rt_take_string(code);
		return unsupported;
	default:
		rt_take_varuint(code);
		return unsupported;
	}
}

static void save(struct rt_cfi_run *run, struct rt_cursor *code, unsigned operation,
		 uint64_t number)
{
	enum rt_cfi_column of = column(run, number);

	run->state.of[of] = read_saved(run, code, operation, of);
}

/* Runs one instruction, and returns by how many bytes it advances the address. */
static uint64_t execute(struct rt_cfi_run *run, struct rt_cursor *code)
{
	unsigned operation = rt_take_uint(code, 1);
	uint64_t address;

	switch (operation) {
	case DW_CFA_advance_loc ... DW_CFA_offset - 1:
		return (operation - DW_CFA_advance_loc) * run->function.code_factor;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		return rt_take_uint(code, 1U << (operation - DW_CFA_advance_loc1)) *
		       run->function.code_factor;
	case DW_CFA_set_loc:
		address = rt_take_pointer(code, run->function.encoding, run->function.bias);
		return address < run->address ? rt_take_nothing(code) : address - run->address;
	case DW_CFA_offset ... DW_CFA_restore - 1:
		save(run, code, DW_CFA_offset_extended, operation - DW_CFA_offset);
		return 0;
	case DW_CFA_restore ... UINT8_MAX:
		save(run, code, DW_CFA_restore_extended, operation - DW_CFA_restore);
		return 0;
	case DW_CFA_offset_extended ... DW_CFA_register:
	case DW_CFA_expression ... DW_CFA_offset_extended_sf:
	case DW_CFA_val_offset ... DW_CFA_val_expression:
		save(run, code, operation, rt_take_varuint(code));
		return 0;
	case DW_CFA_def_cfa ... DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_sf ... DW_CFA_def_cfa_offset_sf:
		define_cfa(run, code, operation);
		return 0;
	case DW_CFA_def_cfa_expression:
		run->state.of[RT_CFI_CFA] = cfa_by_expression(rt_take_string(code));
		return 0;
	case DW_CFA_remember_state:
		if (run->depth == RT_CFI_REMEMBERED)
			return rt_take_nothing(code);
		run->remembered[run->depth++] = run->state;
		return 0;
	case DW_CFA_restore_state:
		if (!run->depth)
			return rt_take_nothing(code);
		run->state = run->remembered[--run->depth];
		return 0;
	case DW_CFA_GNU_args_size:
		rt_take_varuint(code);
		return 0;
	case DW_CFA_nop:
	case NEGATE_RA_STATE_WITH_PC: /* the step strips every signature */
	case DW_CFA_AARCH64_negate_ra_state:
		return 0;
	default:
		return rt_take_nothing(code);
	}
}

void rt_cfi_start(struct rt_cfi_run *run)
{
	struct rt_cursor common = run->function.common;

	run->address = run->function.start;
	run->depth = 0;
	run->initial = run->state = (struct rt_cfi_state){ 0 };
	while (common.at < common.end)
		execute(run, &common);
	run->initial = run->state;
	if (common.failed)
		rt_cursor_fail(&run->function.own);
}

uint32_t rt_cfi_next(struct rt_cfi_run *run)
{
	struct rt_cursor *code = &run->function.own;
	uint64_t advance = 0, left = run->function.end - run->address;

	while (!advance && code->at < code->end)
		advance = execute(run, code);
	run->address += advance && advance < left ? advance : left;
	return code->failed ? RT_RULE_UNSUPPORTED : rt_rule_of(&run->state);
}
