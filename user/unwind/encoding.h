/* SPDX-License-Identifier: MIT */
/* Takes the numbers that only DWARF has. */
#pragma once

#include <dwarf.h>

#include "user/base/cursor.h"

#define RT_PE_FORMAT 0x0f /* of a pointer's encoding; the rest says what it is relative to */

/* Fails, and gives the 0 that a failed take does. */
static inline uint64_t rt_take_nothing(struct rt_cursor *in)
{
	rt_cursor_fail(in);
	return 0;
}

static inline uint64_t rt_extend_sign(uint64_t value, size_t bits)
{
	return bits && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

static inline uint64_t rt_take_leb(struct rt_cursor *in, bool is_signed)
{
	const uint8_t *start = in->at;
	uint64_t value = rt_take_varuint(in);

	return is_signed ? rt_extend_sign(value, 7 * (in->at - start)) : value;
}

/* @bias is a byte's address in the code's terms, less its address here. */
static inline uint64_t rt_take_pointer(struct rt_cursor *in, uint8_t encoding, uint64_t bias)
{
	static const uint8_t widths[8] = { 8, 0, 2, 4, 8 };
	uint64_t place = (uintptr_t)in->at + bias, width = widths[encoding & 7], value;

	if ((encoding & 7) == DW_EH_PE_uleb128)
		value = rt_take_leb(in, encoding & DW_EH_PE_signed);
	else if (width)
		value = rt_extend_sign(rt_take_uint(in, width),
				       encoding & DW_EH_PE_signed ? 8 * width : 0);
	else
		return rt_take_nothing(in);
	if ((encoding & ~RT_PE_FORMAT) == DW_EH_PE_pcrel)
		return place + value;
	return encoding & ~RT_PE_FORMAT ? rt_take_nothing(in) : value;
}
