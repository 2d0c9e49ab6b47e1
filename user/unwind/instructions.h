/* SPDX-License-Identifier: MIT */
/* Rules for code that has no CFI, from its instructions. aarch64's vDSO and PLT are such code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RT_CLONE_SIZE 10 /* of the code that has RT_RULE_CLONE */

/* Whether @offset is in aarch64's stub that returns from a signal handler, or just before it. */
bool rt_is_signal_stub(const uint8_t *code, size_t size, size_t offset);
/* The rule for a thread that is about to run the instruction at @offset, or RT_RULE_NONE. */
uint32_t rt_rule_by_instructions(const uint8_t *code, size_t size, size_t offset);
