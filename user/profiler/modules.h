/* SPDX-License-Identifier: MIT */
/*
 * The files that processes have mapped, each once. A file is opened as soon as we hear of it, and
 * read on the loader's thread when a sample first needs it. Any thread may call.
 */
#pragma once

#include "user/profiler/proc.h"
#include "user/profiler/symbols.h"

struct rt_modules;
struct rt_module;

int rt_modules_open(struct rt_modules **modules);
void rt_modules_close(struct rt_modules *modules);

/* These return a reference, or NULL if memory ran out. A file out of reach has no symbols. */
struct rt_module *rt_module_of(struct rt_modules *modules, const struct rt_region *region);
struct rt_module *rt_module_of_kernel(struct rt_modules *modules);
struct rt_module *rt_module_hold(struct rt_module *module);
void rt_module_release(struct rt_module *module);

const char *rt_module_path(const struct rt_module *module);
/* NULL while they are being loaded, which the first call asks for. */
const struct rt_symbols *rt_module_symbols(struct rt_module *module);
