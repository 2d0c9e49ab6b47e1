/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>

/*
 * Whether only our threads are left, as after main() called pthread_exit() and the others
 * returned. They would keep the process alive for ever. Opens files only once main() has left.
 */
bool rt_left_alone(void);
