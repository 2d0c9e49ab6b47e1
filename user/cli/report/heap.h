/* SPDX-License-Identifier: MIT */
#pragma once

#include "user/cli/input.h"

/* `report --heap`. Returns the exit status. */
int cli_report_heap(const struct cli_filter *filter, char **paths, size_t rows);
