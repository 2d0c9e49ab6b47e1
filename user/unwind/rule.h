/* SPDX-License-Identifier: MIT */
/* What CFI says at one address, and the rule that says the same. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/rule.h"

/* DWARF's numbers. */
#define RT_DWARF_SP (RT_AARCH64 ? 31 : 7)
#define RT_DWARF_FP (RT_AARCH64 ? 29 : 6)
#define RT_DWARF_RBX 3

enum rt_cfi_how {
	RT_CFI_SAME,
	RT_CFI_UNDEFINED,
	RT_CFI_UNSUPPORTED,
	RT_CFI_AT_CFA,	    /* *(CFA + offset) */
	RT_CFI_REGISTER,    /* base + offset */
	RT_CFI_AT_REGISTER, /* *(base + offset) + addend */
	RT_CFI_PLT,	    /* see RT_KIND_PLT; @addend is the byte */
};

struct rt_cfi_value {
	uint8_t how, base;
	uint16_t addend;
	int32_t offset;
};

enum rt_cfi_column {
	RT_CFI_CFA,
	RT_CFI_RETURN,
	RT_CFI_FP,
	RT_CFI_RBX,
	RT_CFI_OTHER, /* any register that no rule needs */
	RT_CFI_COLUMNS
};

struct rt_cfi_state {
	struct rt_cfi_value of[RT_CFI_COLUMNS];
};

uint32_t rt_rule_of(const struct rt_cfi_state *state);
