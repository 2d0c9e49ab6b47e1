/* SPDX-License-Identifier: MIT */
/* Capabilities of the command's file are for sampling. All else runs as the caller would. */
#pragma once

#include <stdbool.h>

/* Gives up the file's capabilities, but for those that a command which @samples needs. */
int cli_limit_capabilities(bool samples);
