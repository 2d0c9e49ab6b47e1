/* SPDX-License-Identifier: MIT */
/* What the habits of compilers and toolchains tell about a function, from its name or its path. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Its length without the endings that mark a part or a copy, such as ".cold" and ".isra.0". */
size_t rt_name_stem(const char *name);
/* Of C++'s standard library or, unless it is known to be @cplusplus, of Rust's. */
bool rt_name_is_standard(const char *name, bool cplusplus);
/* A header that is installed on the system, or a source of Rust's standard library. */
bool rt_file_is_installed(const char *path);
/* By its ending; a .h may be either. */
bool rt_file_is_cplusplus(const char *path);
/* libc, libstdc++ and their like, by base name. */
bool rt_module_is_runtime(const char *module);
