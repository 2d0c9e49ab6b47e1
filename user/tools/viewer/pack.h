/* SPDX-License-Identifier: MIT */
#pragma once

#include "user/tools/viewer/digest.h"

/* Puts a digest as varuints and counted strings, for script/data.js. 0 or -ENOMEM. */
int rt_page_pack(struct rt_buffer *out, const struct rt_digest *digest,
		 const struct rt_conversion *conversion);
