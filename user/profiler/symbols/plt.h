/* SPDX-License-Identifier: MIT */
/* Names the stubs of a PLT for the functions that they lead to, as "malloc@plt". */
#pragma once

#include <gelf.h>

typedef void rt_stub_fn(void *context, uint64_t address, uint64_t size, const char *name);
void rt_plt_stubs(Elf *elf, int fd, rt_stub_fn *visit, void *context);
