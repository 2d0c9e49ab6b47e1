/* SPDX-License-Identifier: MIT */
#pragma once

#include "user/library/control.h"

/* ringtrace_flush(), under the control lock. */
int rt_flush(struct rt_caller *caller);
