/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* ISO 8601, as `info` prints it, to ns since 1970. @unzoned is mktime() or timegm(). */
bool rt_date_parse(const char *text, time_t (*unzoned)(struct tm *), int64_t *ns);
