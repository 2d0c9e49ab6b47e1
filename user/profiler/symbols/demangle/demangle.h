/* SPDX-License-Identifier: MIT */
/* C++ and Rust names as people write them. */
#pragma once

#include "user/base/buffer.h"

/* Returns @name, or its demangled form, without parameters, in @spare. */
const char *rt_symbol_demangle(const char *name, struct rt_buffer *spare);
