// SPDX-License-Identifier: MIT
#include "user/library/events/created.h"

#include <errno.h>

#include "user/base/log.h"
#include "user/base/sized.h"
#include "user/library/events/emit.h"
#include "user/library/events/handles.h"
#include "user/library/events/registry.h"

static int check_options(const struct ringtrace_event_options *options)
{
	int err = rt_check_size(options, sizeof(*options), "ringtrace_event_options");

	if (err)
		return err;
	if (options->field_count > RINGTRACE_MAX_FIELDS ||
	    (options->field_count && !options->fields))
		return rt_fail(-EINVAL, "an event takes 0 to %d fields; set options.fields to them",
			       RINGTRACE_MAX_FIELDS);
	return 0;
}

static bool has(uintptr_t provider, const struct rt_definition *definition)
{
	const struct rt_handle *event;

	if (!definition->handles)
		return false;
	LIST_FOREACH(event, &rt_handle_entry(provider)->events, link)
		if (event->object == definition)
			return true;
	return false;
}

/* Two handles for one provider's name may each define the same event. */
static int add(uintptr_t provider, const struct ringtrace_declaration *declaration,
	       uintptr_t *handle)
{
	struct rt_definition *definition;
	int err = rt_events_clash(declaration) ? -EEXIST
					       : rt_definition_intern(declaration, &definition);

	if (err || has(provider, definition))
		return err ?: -EEXIST;
	*handle = rt_handle_open(definition, provider);
	if (!*handle)
		return -ENOSPC;
	if (!definition->handles++)
		rt_events_add(&definition->event, &definition->declaration);
	return 0;
}

static int create(struct ringtrace_provider_handle *handle,
		  const struct ringtrace_event_options *options, uintptr_t *event)
{
	struct ringtrace_field fields[RINGTRACE_MAX_FIELDS + 1] = { 0 };
	const struct ringtrace_declaration declaration = {
		.size = sizeof(declaration),
		.provider = rt_handle_provider(handle),
		.name = options->name ?: "",
		.id = options->id,
		.level = options->level & RINGTRACE_DYNAMIC_ ? UINT32_MAX : options->level,
		.keywords = options->keywords,
		.fields = fields,
	};
	const char *wrong;
	int err;

	for (size_t i = 0; i < options->field_count; i++)
		fields[i] = (struct ringtrace_field){ options->fields[i].name ?: "",
						      options->fields[i].type };
	wrong = declaration.provider ? rt_definition_check(&declaration) : "its provider is gone";
	if (wrong)
		return rt_fail(declaration.provider ? -EINVAL : -ESRCH,
			       "cannot create the event '%.200s': %s", declaration.name, wrong);
	err = add((uintptr_t)handle, &declaration, event);
	if (err)
		rt_log(RINGTRACE_ERROR, "cannot create the event '%.200s': %s", declaration.name,
		       err == -EEXIST	? "its provider has one with that id; give each its own"
		       : err == -ENOSPC ? "there are too many; put what varies in a field"
					: rt_strerror(err));
	return err;
}

int ringtrace_event_create(struct ringtrace_provider_handle *provider,
			   const struct ringtrace_event_options *options,
			   struct ringtrace_event_handle **event)
{
	struct rt_caller caller;
	int err;
	uintptr_t handle = 0;

	rt_caller_enter(&caller, &rt_events);
	err = check_options(options) ?: create(provider, options, &handle);
	rt_caller_leave(&caller);
	if (!err)
		rt_events_prepare(options->level);
	if (event)
		*event = (struct ringtrace_event_handle *)handle;
	return err;
}

static int delete_event(uintptr_t handle)
{
	struct rt_definition *definition = rt_handle_event(handle);

	if (!definition)
		return -ESRCH;
	rt_handle_close(handle);
	if (!--definition->handles)
		rt_events_remove(&definition->event);
	return 0;
}

int ringtrace_event_delete(struct ringtrace_event_handle *event)
{
	RT_GUARD(caller, &rt_events);

	return delete_event((uintptr_t)event);
}

void rt_created_delete_all(uintptr_t provider)
{
	for (const struct rt_handle *event;
	     (event = LIST_FIRST(&rt_handle_entry(provider)->events));)
		delete_event(event->handle);
}

bool ringtrace_event_enabled(struct ringtrace_event_handle *event)
{
	const struct rt_definition *definition = rt_handle_event(event);

	return definition && RINGTRACE_ENABLED_(definition->event);
}

/* A payload that is too long is counted and not looked at. */
int rt_created_refuse(struct rt_definition *definition, int err)
{
	ringtrace_write_pieces_(&definition->event,
				&(struct iovec){ NULL, RINGTRACE_MAX_PAYLOAD + 1 }, 1);
	return err;
}

/* Such a payload needs no more checks. */
INLINE bool is_plain(const struct rt_layout *layout, const struct iovec *pieces, size_t count)
{
	return layout->fixed && count == 1 && pieces && pieces->iov_base &&
	       pieces->iov_len == layout->fixed_size;
}

INLINE int write_event(struct ringtrace_event_handle *event, const struct iovec *pieces,
		       size_t count, const void *leaf)
{
	struct rt_definition *definition = rt_handle_event(event);
	int err;

	if (!definition || !RINGTRACE_ENABLED_(definition->event))
		return definition ? 0 : -ESRCH;
	err = is_plain(&definition->layout, pieces, count)
		      ? 0
		      : rt_payload_check(&definition->layout, pieces, count);
	if (err)
		return rt_created_refuse(definition, err);
	rt_emit_pieces(&definition->event, pieces, count, leaf);
	return 0;
}

int ringtrace_event_write(struct ringtrace_event_handle *event, const void *payload, size_t size)
{
	return write_event(event, &(struct iovec){ (void *)payload, size }, 1,
			   __builtin_return_address(0));
}

int ringtrace_event_writev(struct ringtrace_event_handle *event, const struct iovec *pieces,
			   size_t count)
{
	return write_event(event, pieces, count, __builtin_return_address(0));
}
