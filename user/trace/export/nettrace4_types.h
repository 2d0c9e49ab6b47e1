/* SPDX-License-Identifier: MIT */
/* Schemas and payloads in the types that NetTrace version 4 has. */
#pragma once

#include "nettrace/read/read.h"

/* As UTF-16 and a NUL. */
void rt_v4_put_text(struct rt_buffer *out, const char *text);
/* A metadata row's payload. */
void rt_v4_put_schema(struct rt_buffer *out, uint32_t id, const struct nt_schema *schema);

#define RT_V4_TAG 1	   /* it has an array, which only a tag of version 5 can describe */
#define RT_V4_CONVERSION 2 /* it has a type that came with version 6 */
unsigned rt_v4_needs(const struct nt_read_field *field);
/* Stops where the payload does not match its schema, or once it is past NT_MAX_PAYLOAD. */
void rt_v4_put_payload(struct rt_buffer *out, const struct nt_read_event *event,
		       struct rt_buffer *scratch);
