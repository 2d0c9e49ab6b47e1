/* SPDX-License-Identifier: MIT */
/* The data in a page. Its order is that in which script/data.js reads it. */
#pragma once

#include "user/tools/viewer/digest.h"

/* Puts a digest as varuints and counted strings. 0 or -ENOMEM. */
int rt_page_pack(struct rt_buffer *out, const struct rt_digest *digest);
