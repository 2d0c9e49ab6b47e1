/* SPDX-License-Identifier: MIT */
/*
 * Foresees the files that a command will map, without running any of its code. It searches much
 * as the dynamic loader does; a wrong guess costs only stack copies until the right file is known.
 */
#pragma once

/*
 * Visits the real path of each once: the program, or a script's interpreter, and its libraries.
 * Behind a wrapper such as env or taskset, also the program that it will run.
 */
typedef void rt_needed_fn(void *context, const char *path);
void rt_needed_files(char *const *command, rt_needed_fn *visit, void *context);
