// SPDX-License-Identifier: MIT
/* Dynamic events: those of the macro's call sites, and those that a function is told of. */
#include <errno.h>
#include <string.h>

#include "user/base/log.h"
#include "user/library/events/created.h"
#include "user/library/events/emit.h"
#include "user/library/events/handles.h"
#include "user/library/events/registry.h"

/* The dynamic linker runs a file's constructors on one thread, and its destructors too. */
void ringtrace_register_sites_(struct ringtrace_event *first, struct ringtrace_event *end)
{
	if (first != end && !first->reserved++)
		for (struct ringtrace_event *site = first; site < end; site++)
			ringtrace_register_(site, site->declaration);
}

void ringtrace_unregister_sites_(struct ringtrace_event *first, struct ringtrace_event *end)
{
	if (first != end && !--first->reserved)
		for (struct ringtrace_event *site = first; site < end; site++)
			ringtrace_unregister_(site);
}

bool ringtrace_provider_enabled(struct ringtrace_provider_handle *handle, uint32_t level,
				uint64_t keywords)
{
	const struct ringtrace_provider *provider = rt_handle_provider(handle);

	return provider && rt_events_wanted(provider, level, keywords);
}

/* Once for each kind of failure, as the caller may be in a loop. */
static void complain(const struct ringtrace_declaration *declaration, int err, const char *wrong)
{
	static bool told[2];

	if (!told[err == -EINVAL])
		rt_log(RINGTRACE_ERROR, "the dynamic event '%.200s' counts as lost: %s",
		       declaration->name,
		       err == -EINVAL	? wrong
		       : err == -ENOSPC ? "there are too many kinds; put what varies in a field"
					: rt_strerror(err));
	told[err == -EINVAL] = true;
}

/* An event that cannot be defined, or is @wrong already, is counted. */
static int define(const struct ringtrace_declaration *declaration, const char *wrong,
		  struct rt_definition **definition)
{
	struct rt_caller caller;
	int err;

	wrong = wrong ?: rt_definition_check(declaration);
	rt_caller_enter(&caller, &rt_events);
	err = wrong ? -EINVAL : rt_definition_intern(declaration, definition);
	if (err) {
		rt_events_count_lost(declaration);
		complain(declaration, err, wrong);
	} else if (!(*definition)->handles) {
		rt_events_add(&(*definition)->event, &(*definition)->declaration);
		rt_atomic_store(&(*definition)->handles, 1, RELEASE); /* to find_or_define() */
	}
	rt_caller_leave(&caller);
	if (!err)
		rt_events_prepare(declaration->level);
	return err;
}

static int find_or_define(struct ringtrace_declaration declaration,
			  const struct ringtrace_value *values, size_t count,
			  struct rt_definition **definition)
{
	struct ringtrace_field fields[RINGTRACE_MAX_FIELDS + 1];
	bool listed = count <= RINGTRACE_MAX_FIELDS && (values || !count);
	size_t i;

	for (i = 0; listed && i < count; i++)
		fields[i] = (struct ringtrace_field){ values[i].name ?: "", values[i].type };
	fields[i].name = NULL;
	declaration.fields = fields;
	*definition = listed ? rt_definition_find(&declaration) : NULL;
	if (*definition && rt_atomic_load(&(*definition)->handles, ACQUIRE))
		return 0;
	return define(&declaration, listed ? NULL : "it must have 0 to 16 values", definition);
}

static int pack_text(struct ringtrace_packer_ *packer, const char *text, size_t size)
{
	if (size && memchr(text, 0, size))
		return -EINVAL;
	ringtrace_end_piece_(packer);
	ringtrace_add_piece_(packer, text, size);
	ringtrace_pack_(packer, "", 1);
	return 0;
}

/* A copy of a constant size makes no call. */
static void pack_number(struct ringtrace_packer_ *packer, const void *number, size_t width)
{
	if (width == sizeof(uint64_t))
		ringtrace_pack_(packer, number, sizeof(uint64_t));
	else if (width == sizeof(uint32_t))
		ringtrace_pack_(packer, number, sizeof(uint32_t));
	else
		ringtrace_pack_(packer, number, width);
}

static int pack(struct ringtrace_packer_ *packer, const struct ringtrace_value *value)
{
	size_t width = nt_type_size((uint8_t)value->type) ?: 1; /* text's is a byte */
	bool is_array = value->type & RINGTRACE_TYPE_ARRAY;

	if (value->size > RINGTRACE_MAX_PAYLOAD)
		return -EMSGSIZE;
	if (value->size && !value->data)
		return -EINVAL;
	if (value->type == RINGTRACE_TYPE_STR)
		return pack_text(packer, value->data, value->size);
	if (is_array && value->size % width == 0)
		ringtrace_pack_array_(packer, value->data, value->size / width, width);
	else if (value->type == RINGTRACE_TYPE_BOOL && value->size == 1)
		ringtrace_pack_bool_(packer, *(const uint8_t *)value->data);
	else if (value->size == width)
		pack_number(packer, value->data, width);
	else
		return -EINVAL;
	return 0;
}

static int write_values(struct rt_definition *definition, const struct ringtrace_value *values,
			const void *leaf)
{
	unsigned char buffer[RINGTRACE_MAX_FIELDS * (16 + 1)];
	struct iovec pieces[2 * RINGTRACE_MAX_FIELDS + 1];
	struct ringtrace_packer_ packer = { buffer, buffer, pieces, 0 };
	int err = 0;

	for (size_t i = 0; i < definition->layout.count && !err; i++)
		err = pack(&packer, &values[i]);
	ringtrace_end_piece_(&packer);
	if (!err && !definition->layout.fixed)
		err = rt_payload_check(&definition->layout, pieces, packer.count);
	if (err)
		return rt_created_refuse(definition, err);
	rt_emit_pieces(&definition->event, pieces, packer.count, leaf);
	return 0;
}

int ringtrace_write_dynamic(struct ringtrace_provider_handle *handle, const char *name,
			    uint32_t level, uint64_t keywords, const struct ringtrace_value *values,
			    size_t count)
{
	const struct ringtrace_provider *provider = rt_handle_provider(handle);
	struct rt_definition *definition;

	if (!provider)
		return -ESRCH;
	if (!rt_events_wanted(provider, level, keywords))
		return (uint8_t)level > RINGTRACE_VERBOSE ? -EINVAL : 0;
	return find_or_define((struct ringtrace_declaration){ sizeof(struct ringtrace_declaration),
							      provider, name ?: "", 0,
							      level | RINGTRACE_DYNAMIC_, keywords,
							      NULL },
			      values, count, &definition)
		       ?: write_values(definition, values, __builtin_return_address(0));
}
