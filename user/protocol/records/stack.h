/* SPDX-License-Identifier: MIT */
/* A record whose thread id has RT_TID_STACK starts with a 64-bit count and that many frames. */
#pragma once

#include "bpf/sample.h"

#define RT_TID_STACK (1u << 29)
#define RT_EVENT_FRAMES (RT_USER_FRAMES + 1)
