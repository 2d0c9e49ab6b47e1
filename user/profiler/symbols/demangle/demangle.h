/* SPDX-License-Identifier: MIT */
/* C++ and Rust names as people write them. */
#pragma once

#include "user/base/buffer.h"

#define RT_MAX_DEMANGLED 8192

/* Returns @name, or its demangled form, without parameters, in @spare. */
const char *rt_symbol_demangle(const char *name, struct rt_buffer *spare);
/* Those of a C++ function, as "(int) const", in @spare; or "". */
const char *rt_symbol_parameters(const char *name, struct rt_buffer *spare);
