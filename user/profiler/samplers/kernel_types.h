/* SPDX-License-Identifier: MIT */
/*
 * Cuts the kernel's BTF down to the types that a program's relocations need. libbpf would copy all
 * six megabytes twice and search them once for each type, which takes longer than the rest of a
 * start.
 */
#pragma once

#include <bpf/btf.h>

#include "user/base/buffer.h"

#define RT_KERNEL_BTF "/sys/kernel/btf/vmlinux"

/*
 * Fills the empty @out with BTF of the types of @data that have namesakes in @program, and those
 * that they contain. Every pointer in it is to void. False if @data is not understood, or memory
 * ran out.
 */
bool rt_btf_prune(struct rt_buffer *out, const void *data, size_t size, const struct btf *program);
/* Puts a file of that in the place of @fd, which is RT_KERNEL_BTF's, or else leaves it as it is. */
void rt_kernel_types_prune(int fd, const struct btf *program);
