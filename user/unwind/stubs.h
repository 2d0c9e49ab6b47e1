/* SPDX-License-Identifier: MIT */
/* Code that has no CFI, and is known by its bytes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define RT_LOADER_ENTRY_SIZE 128

/* If the @size bytes at an entry point are the dynamic linker's _start, its size. Otherwise 0. */
size_t rt_loader_entry_size(const uint8_t *code, size_t size);
/* The rule for the entries of a .plt, from the 16 bytes that follow its first 16. */
uint32_t rt_plt_rule(const uint8_t *entry);
