/* SPDX-License-Identifier: MIT */
/*
 * Foresees the files that a command will map, without running any of its code. It searches much
 * as the dynamic loader does; a wrong guess costs only stack copies until the right file is known.
 */
#pragma once

#include "user/profiler/processes/modules.h"

/*
 * The keys are real paths, with their terminators: of the program, a script and its interpreter,
 * and their libraries. Behind a wrapper such as env or taskset, also of the program that it runs.
 */
struct rt_dict rt_needed_files(char *const *command);
/* References to the modules of those files, and of the vDSO. */
rt_module_list rt_needed_modules(struct rt_modules *modules, char *const *command);
