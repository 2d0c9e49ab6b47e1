/* SPDX-License-Identifier: MIT */
/* An event's declaration as it lies in a ring set, and what its payload must be like. */
#pragma once

#include "nettrace/rows.h"
#include "user/base/buffer.h"
#include "user/include/ringtrace.h"

/* Names and all. */
#define RT_MAX_SCHEMA_SIZE (16 << 10)

/* Whether a program may give a field this type. */
bool rt_schema_is_type(unsigned type);
bool rt_schema_same(const struct ringtrace_declaration *a, const struct ringtrace_declaration *b);
/* Of all but the provider; the same in every process. */
uint64_t rt_schema_hash(const struct ringtrace_declaration *declaration);
/* The declared id, or for a dynamic event one from its hash. */
uint32_t rt_schema_id(const struct ringtrace_declaration *declaration);

/* A field may also be an NT_OBJECT, which holds all those after it. */
void rt_schema_pack(struct rt_buffer *out, const struct ringtrace_declaration *declaration);

/* The only field of its event: the mangled name of a C++ type, which the recorder spells out. */
#define RT_TYPE_MANGLED (0x200 | RINGTRACE_TYPE_STR)
#define RT_TYPE_NAME_SIZE 4097
extern void (*rt_type_demangler)(char name[RT_TYPE_NAME_SIZE]);

/* What the flusher keeps of a schema. */
struct rt_layout {
	uint32_t id;	     /* the writer's; 0 if its events cannot be written */
	uint32_t fixed_size; /* if @fixed */
	bool fixed;	     /* no text or arrays, so the payload needs no change */
	bool dynamic;	     /* nobody chose its event id, so another is as good */
	bool mangled;	     /* its one field is an RT_TYPE_MANGLED */
	uint8_t count;
	uint16_t types[RINGTRACE_MAX_FIELDS];
};

/* A layout starts as @fixed. */
void rt_layout_add(struct rt_layout *layout, unsigned type);

/* Checks packed @bytes, which @schema then points into. */
bool rt_schema_unpack(const uint8_t *bytes, size_t size, struct nt_schema *schema,
		      struct nt_field fields[RINGTRACE_MAX_FIELDS], struct rt_layout *layout);

/* 0 if the pieces make a payload of @layout; else -EINVAL, or -EMSGSIZE for one past a limit. */
int rt_payload_check(const struct rt_layout *layout, const struct iovec *pieces, size_t count);
