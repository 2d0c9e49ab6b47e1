/* SPDX-License-Identifier: MIT */
/* The formats that `convert` writes. */
#pragma once

#include <stdio.h>

#include "user/analysis/profile.h"

void cli_write_folded(FILE *out, const struct rt_profile *profile);
