/* SPDX-License-Identifier: MIT */
/* Tells a recorder's user of the providers that they named and that gave nothing. */
#pragma once

#include "nettrace/write/writer.h"

void rt_warn_of_unmatched(const char *providers, const struct nt_writer *writer);
