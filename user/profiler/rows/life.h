/* SPDX-License-Identifier: MIT */
/* Writes the events of Ringtrace-Process, and those that tell stock tools the same. */
#pragma once

#include "user/profiler/rows/rows.h"

void rt_life_process_create(const struct rt_turn *turn, const struct rt_process *process,
			    bool existing);
void rt_life_exec(const struct rt_turn *turn, const struct rt_process *process);
/* Gives readers the process's name, and makes them forget its mappings. */
void rt_life_name_process(const struct rt_turn *turn, const struct rt_process *process);
void rt_life_process_exit(const struct rt_turn *turn, const struct rt_process *process);

void rt_life_thread_create(const struct rt_turn *turn, const char *name, bool existing);
void rt_life_thread(const struct rt_turn *turn, enum rt_row_kind kind, const char *name);
void rt_life_module(const struct rt_turn *turn, enum rt_row_kind kind, const struct rt_load *load);
