/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>

/* Gives up the file's capabilities, but for those that a command which @samples needs. */
int cli_limit_capabilities(bool samples);
