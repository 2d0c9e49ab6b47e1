/* SPDX-License-Identifier: MIT */
/* Reads the table in which a code object has the lines of its instructions. */
#pragma once

#include <stdint.h>

#include "bpf/interpreted.h"

/* As an interpreter's line_of(). */
uint32_t rt_python_line(const struct rt_description *description, uint32_t place);
