/* SPDX-License-Identifier: MIT */
/*
 * The files that processes have mapped, each once. A file is opened as soon as we hear of it, and
 * read on the loader's thread when a sample first needs it. Any thread may call.
 */
#pragma once

#include "user/profiler/scope/proc.h"
#include "user/profiler/symbols/elf_file.h"
#include "user/profiler/symbols/symbols.h"

struct rt_modules;
struct rt_module;

int rt_modules_open(struct rt_modules **modules);
void rt_modules_close(struct rt_modules *modules);

/* These return a reference, or NULL if memory ran out. A file out of reach has no symbols. */
struct rt_module *rt_module_of(struct rt_modules *modules, const struct rt_region *region);
/* Another one whenever the kernel's own modules have changed. */
struct rt_module *rt_module_of_kernel(struct rt_modules *modules);
/* Names the marker frames of bpf/frames.h. */
struct rt_module *rt_module_of_markers(struct rt_modules *modules);
struct rt_module *rt_module_hold(struct rt_module *module);
void rt_module_release(struct rt_module *module);

const char *rt_module_path(const struct rt_module *module);
const struct rt_build_id *rt_module_build_id(const struct rt_module *module);
const struct rt_elf_summary *rt_module_summary(const struct rt_module *module);
uint64_t rt_module_inode(const struct rt_module *module);
/* Memory that a JIT may have filled, whose names are the process's and not the module's. */
bool rt_module_is_generated(const struct rt_module *module);
/* A program, a library or the vDSO. */
bool rt_module_is_loadable(const struct rt_module *module);
bool rt_module_is_vdso(const struct rt_module *module);
/* A new descriptor of its very file, or of a copy of the vDSO, for pread(); or -errno. */
int rt_module_file(const struct rt_module *module);
/* False if @fd was overwritten, so that what was read from it is another program's. */
bool rt_module_is_unchanged(const struct rt_module *module, int fd);
/* NULL while they are being loaded, which the first call asks for. */
const struct rt_symbols *rt_module_symbols(struct rt_module *module);
