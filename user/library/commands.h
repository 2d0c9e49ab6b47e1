/* SPDX-License-Identifier: MIT */
/* The diagnostic commands that act on the program's sessions and events. */
#pragma once

#include "user/library/diagnostics/server.h"

extern const struct rt_server_host rt_commands;
