// SPDX-License-Identifier: MIT
#include "user/library/events/definitions.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ring/layout.h"
#include "user/base/strings.h"

#define BUCKETS 4096
#define HINT_BITS 8
#define FLAGS (RINGTRACE_STACK | RINGTRACE_START | RINGTRACE_STOP | RINGTRACE_DYNAMIC_)

/* An rt_dict moves as it grows, and this one is read without a lock. */
static struct rt_definition **buckets;
static unsigned counts[2]; /* created and dynamic, so that neither starves the other */

static size_t bucket_of(const struct ringtrace_declaration *declaration)
{
	return (rt_schema_hash(declaration) + (uintptr_t)declaration->provider / 16) % BUCKETS;
}

static struct rt_definition *search(const struct ringtrace_declaration *declaration)
{
	struct rt_definition **table = rt_atomic_load(&buckets, ACQUIRE);
	struct rt_definition *found =
		table ? rt_atomic_load(&table[bucket_of(declaration)], ACQUIRE) : NULL;

	while (found && !rt_schema_same(&found->declaration, declaration))
		found = found->next;
	return found;
}

/* Most callers pass their names from the same addresses each time, which spares hashing them. */
struct rt_definition *rt_definition_find(const struct ringtrace_declaration *declaration)
{
	static struct rt_definition *hints[1 << HINT_BITS];
	uint64_t key = (uintptr_t)declaration->name + 3 * (uintptr_t)declaration->fields->name;
	struct rt_definition **hint = &hints[key * 0x9e3779b97f4a7c15 >> (64 - HINT_BITS)];
	struct rt_definition *found = rt_atomic_load(hint, ACQUIRE);

	if (found && rt_schema_same(&found->declaration, declaration))
		return found;
	found = search(declaration);
	rt_atomic_store(hint, found, RELEASE);
	return found;
}

static bool is_name(const char *name)
{
	return *name && strnlen(name, RINGTRACE_MAX_NAME + 1) <= RINGTRACE_MAX_NAME;
}

static const char *check_field(const struct ringtrace_field *first,
			       const struct ringtrace_field *field)
{
	if (!is_name(field->name))
		return "a field's name must have 1 to 512 bytes";
	if (!rt_schema_is_type(field->type))
		return "a field's type must be an enum ringtrace_type, and an array's a number";
	for (; first < field; first++)
		if (!strcmp(first->name, field->name))
			return "each field must have a name of its own";
	return NULL;
}

const char *rt_definition_check(const struct ringtrace_declaration *declaration)
{
	const char *wrong = NULL;

	if (!is_name(declaration->name))
		return "its name must have 1 to 512 bytes";
	if (declaration->id > UINT16_MAX)
		return "its id must be from 0 to 65535";
	if ((declaration->level & ~FLAGS) > RINGTRACE_VERBOSE)
		return "its level must be from 0 to 5, with RINGTRACE_STACK, _START or _STOP";
	for (const struct ringtrace_field *field = declaration->fields; field->name && !wrong;
	     field++)
		wrong = check_field(declaration->fields, field);
	return wrong;
}

static struct rt_definition *copy(const struct ringtrace_declaration *from)
{
	size_t count = 0, names = strlen(from->name) + 1;
	struct rt_definition *to;
	char *at;

	while (from->fields[count].name)
		names += strlen(from->fields[count++].name) + 1;
	to = calloc(1, sizeof(*to) + (count + 1) * sizeof(*to->fields) + names);
	if (!to)
		return NULL;
	at = (char *)&to->fields[count + 1];
	to->declaration = *from;
	to->declaration.name = rt_keep_string(&at, from->name);
	to->declaration.fields = to->fields;
	to->layout.fixed = true;
	for (size_t i = 0; i < count; i++) {
		to->fields[i].name = rt_keep_string(&at, from->fields[i].name);
		to->fields[i].type = from->fields[i].type;
		rt_layout_add(&to->layout, from->fields[i].type);
	}
	return to;
}

int rt_definition_intern(const struct ringtrace_declaration *declaration,
			 struct rt_definition **definition)
{
	unsigned *count = &counts[!!(declaration->level & RINGTRACE_DYNAMIC_)];
	struct rt_definition **bucket;

	*definition = search(declaration);
	if (*definition)
		return 0;
	if (*count == RINGTRACE_MAX_DEFINITIONS)
		return -ENOSPC;
	if (!buckets)
		rt_atomic_store(&buckets, calloc(BUCKETS, sizeof(void *)), RELEASE);
	*definition = buckets ? copy(declaration) : NULL;
	if (!*definition)
		return -ENOMEM;
	bucket = &buckets[bucket_of(declaration)];
	(*definition)->next = *bucket;
	rt_atomic_store(bucket, *definition, RELEASE);
	++*count;
	return 0;
}
