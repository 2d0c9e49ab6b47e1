// SPDX-License-Identifier: MIT
/* Runs a function's CFI instructions: DWARF 5, section 6.4.2. */
#include "user/unwind/cfi.h"

#include <string.h>

enum {
	CFA_NOP,
	CFA_SET_LOC,
	CFA_ADVANCE_LOC1,
	CFA_ADVANCE_LOC2,
	CFA_ADVANCE_LOC4,
	CFA_OFFSET_EXTENDED,
	CFA_RESTORE_EXTENDED,
	CFA_UNDEFINED,
	CFA_SAME_VALUE,
	CFA_REGISTER,
	CFA_REMEMBER_STATE,
	CFA_RESTORE_STATE,
	CFA_DEF_CFA,
	CFA_DEF_CFA_REGISTER,
	CFA_DEF_CFA_OFFSET,
	CFA_DEF_CFA_EXPRESSION,
	CFA_EXPRESSION,
	CFA_OFFSET_EXTENDED_SF,
	CFA_DEF_CFA_SF,
	CFA_DEF_CFA_OFFSET_SF,
	CFA_VAL_OFFSET,
	CFA_VAL_OFFSET_SF,
	CFA_VAL_EXPRESSION,
	CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
	CFA_NEGATE_RA_STATE,
	CFA_GNU_ARGS_SIZE,
	/* These have an operand in their low six bits. */
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

enum {
	OP_DEREF = 0x06,
	OP_PLUS_UCONST = 0x23,
	OP_LIT0 = 0x30,
	OP_BREG0 = 0x70,
};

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
	uint64_t base = rt_take_uint(expression, 1) - OP_BREG0;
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
	    !memcmp(bytes + 7, plt_tail, 4) && (bytes[6] & 0xf0) == OP_LIT0)
		return (struct rt_cfi_value){ .how = RT_CFI_PLT, .addend = bytes[6] - OP_LIT0 };
	value = read_based(&expression, RT_CFI_AT_REGISTER);
	if (rt_take_uint(&expression, 1) != OP_DEREF)
		return unsupported;
	if (expression.at < expression.end)
		addend = rt_take_uint(&expression, 1) == OP_PLUS_UCONST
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
	bool new_base = operation != CFA_DEF_CFA_OFFSET && operation != CFA_DEF_CFA_OFFSET_SF;
	uint64_t base = new_base ? rt_take_varuint(code) : cfa->base, offset = cfa->offset;

	if (operation == CFA_DEF_CFA || operation == CFA_DEF_CFA_OFFSET)
		offset = rt_take_varuint(code);
	else if (operation != CFA_DEF_CFA_REGISTER)
		offset = read_factored(run, code, true);
	/* Half of a register and an offset means nothing after an expression. */
	if (cfa->how == RT_CFI_REGISTER || operation == CFA_DEF_CFA || operation == CFA_DEF_CFA_SF)
		*cfa = value_of(RT_CFI_REGISTER, base, offset);
	else
		*cfa = unsupported;
}

static struct rt_cfi_value read_saved(const struct rt_cfi_run *run, struct rt_cursor *code,
				      unsigned operation, enum rt_cfi_column of)
{
	switch (operation) {
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_EXTENDED_SF:
		return value_of(RT_CFI_AT_CFA, 0,
				read_factored(run, code, operation == CFA_OFFSET_EXTENDED_SF));
	case CFA_RESTORE_EXTENDED:
		return run->initial.of[of];
	case CFA_UNDEFINED:
		return value_of(RT_CFI_UNDEFINED, 0, 0);
	case CFA_SAME_VALUE:
		return value_of(RT_CFI_SAME, 0, 0);
	case CFA_REGISTER:
		return value_of(RT_CFI_REGISTER, rt_take_varuint(code), 0);
	case CFA_EXPRESSION:
		return saved_by_expression(rt_take_string(code));
	case CFA_VAL_EXPRESSION:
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
	case CFA_ADVANCE_LOC ... CFA_OFFSET - 1:
		return (operation - CFA_ADVANCE_LOC) * run->function.code_factor;
	case CFA_ADVANCE_LOC1 ... CFA_ADVANCE_LOC4:
		return rt_take_uint(code, 1U << (operation - CFA_ADVANCE_LOC1)) *
		       run->function.code_factor;
	case CFA_SET_LOC:
		address = rt_take_pointer(code, run->function.encoding, run->function.bias);
		return address < run->address ? rt_take_nothing(code) : address - run->address;
	case CFA_OFFSET ... CFA_RESTORE - 1:
		save(run, code, CFA_OFFSET_EXTENDED, operation - CFA_OFFSET);
		return 0;
	case CFA_RESTORE ... UINT8_MAX:
		save(run, code, CFA_RESTORE_EXTENDED, operation - CFA_RESTORE);
		return 0;
	case CFA_OFFSET_EXTENDED ... CFA_REGISTER:
	case CFA_EXPRESSION ... CFA_OFFSET_EXTENDED_SF:
	case CFA_VAL_OFFSET ... CFA_VAL_EXPRESSION:
		save(run, code, operation, rt_take_varuint(code));
		return 0;
	case CFA_DEF_CFA ... CFA_DEF_CFA_OFFSET:
	case CFA_DEF_CFA_SF ... CFA_DEF_CFA_OFFSET_SF:
		define_cfa(run, code, operation);
		return 0;
	case CFA_DEF_CFA_EXPRESSION:
		run->state.of[RT_CFI_CFA] = cfa_by_expression(rt_take_string(code));
		return 0;
	case CFA_REMEMBER_STATE:
		if (run->depth == RT_CFI_REMEMBERED)
			return rt_take_nothing(code);
		run->remembered[run->depth++] = run->state;
		return 0;
	case CFA_RESTORE_STATE:
		if (!run->depth)
			return rt_take_nothing(code);
		run->state = run->remembered[--run->depth];
		return 0;
	case CFA_GNU_ARGS_SIZE:
		rt_take_varuint(code);
		return 0;
	case CFA_NOP:
	case CFA_NEGATE_RA_STATE_WITH_PC: /* the step strips every signature */
	case CFA_NEGATE_RA_STATE:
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
