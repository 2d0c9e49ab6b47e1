/* SPDX-License-Identifier: MIT */
/* Names the stubs of a PLT for the functions that they lead to, as "malloc@plt". */
#pragma once

#include "user/profiler/symbols/symtab.h"
#include "user/profiler/tables/elf_rows.h"

void rt_symtab_add_plt(struct rt_symtab *symtab, Elf *elf, const struct rt_unwind_input *code);
