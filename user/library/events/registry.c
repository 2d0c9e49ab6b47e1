// SPDX-License-Identifier: MIT
#include "user/library/events/registry.h"

#include <stdlib.h>
#include <string.h>

#include "user/base/log.h"
#include "user/base/map.h"
#include "user/protocol/options/providers.h"
#include "user/protocol/profiler.h"
#include "user/protocol/records/schema.h"

/* An id that no schema has, so the flusher counts its events as lost. */
#define NO_SCHEMA UINT16_MAX

#define LISTS 512

struct attachment {
	const char *providers;
	rt_map(uint16_t) schemas; /* packed, to their ids; many files declare the same event */
	uint16_t count;
	bool warned;
	bool asks_stacks; /* of events that do not declare one */
};

struct lasting_provider {
	struct ringtrace_provider provider;
	uint64_t wanted[RINGTRACE_VERBOSE + 1]; /* keywords, by level */
	char name[];
};

struct ring_writer rt_writers[RINGTRACE_MAX_SESSIONS];
void (*rt_events_watch_forks)(void);
struct rt_lock rt_events = { .mutex = PTHREAD_MUTEX_INITIALIZER };

static struct ringtrace_event *events[LISTS]; /* by provider and id */
static rt_map(void *) lasting;		      /* by name */
static struct attachment attachments[RINGTRACE_MAX_SESSIONS];
static uint32_t attached;
static struct rt_totals past; /* of the sessions that have ended */
static bool names_stacks;     /* this process has flushed a session itself */

void rt_events_lock(void)
{
	pthread_mutex_lock(&rt_events.mutex);
}

void rt_events_unlock(void)
{
	pthread_mutex_unlock(&rt_events.mutex);
}

static struct ringtrace_event **list_of(const struct ringtrace_declaration *declaration)
{
	const char *provider = declaration->provider->name;

	return &events[(rt_hash(provider, strlen(provider), 0) + declaration->id) % LISTS];
}

/* NULL comes before the first, and after the last. */
static struct ringtrace_event *after(const struct ringtrace_event *event)
{
	struct ringtrace_event **list;

	if (event && event->next)
		return event->next;
	for (list = event ? list_of(event->declaration) + 1 : events; list < events + LISTS; list++)
		if (*list)
			return *list;
	return NULL;
}

/* Returns its id in the slot's ring set, or 0. */
static uint16_t publish(unsigned slot, const struct rt_buffer *schema)
{
	struct attachment *attachment = &attachments[slot];
	uint16_t *id;

	if (schema->failed || schema->size > RT_MAX_SCHEMA_SIZE)
		return 0;
	id = rt_map_put(&attachment->schemas, schema->data, schema->size);
	if (!id)
		return 0;
	if (!*id && attachment->count < NO_SCHEMA - 1 &&
	    ring_set_add_schema(&rt_writers[slot].set, schema->data, schema->size))
		*id = ++attachment->count;
	return *id;
}

static bool is_taken(const struct ringtrace_declaration *declaration, const char *providers)
{
	return rt_providers_take_id(providers, declaration->provider->name,
				    (uint8_t)declaration->level, declaration->keywords,
				    rt_schema_id(declaration));
}

static bool has_stacks(const struct ringtrace_declaration *declaration, const char *providers)
{
	return rt_providers_stacks(providers, declaration->provider->name,
				   (uint8_t)declaration->level, declaration->keywords,
				   declaration->level & RINGTRACE_STACK);
}

/* If it is missing, the flusher says so. */
static void load_profiler(void)
{
	RT_KEEP_ERRNO;

	rt_profiler_load((char[RT_WHY_SIZE]){ "" });
}

bool rt_events_have_stacks(const char *providers)
{
	bool any = rt_providers_ask_stacks(providers);

	rt_events_lock();
	for (struct ringtrace_event *event = NULL; !any && (event = after(event));)
		any = event->declaration->level & RINGTRACE_STACK &&
		      has_stacks(event->declaration, providers) &&
		      is_taken(event->declaration, providers);
	rt_events_unlock();
	return any;
}

void rt_events_prepare_names(const char *providers)
{
	rt_atomic_store(&names_stacks, true, RELAXED);
	if (rt_events_have_stacks(providers))
		load_profiler();
}

uint16_t rt_events_publish(unsigned slot, const struct ringtrace_declaration *declaration)
{
	struct attachment *attachment = &attachments[slot];
	struct rt_buffer schema = { 0 };
	uint16_t id;

	rt_schema_pack(&schema, declaration);
	id = publish(slot, &schema);
	rt_buffer_free(&schema);
	if (!id && !attachment->warned)
		rt_log(RINGTRACE_WARNING,
		       "no room to describe %.200s, whose events will count as lost; take fewer providers",
		       declaration->name);
	attachment->warned |= !id;
	return id ?: NO_SCHEMA;
}

void rt_event_turn_on(struct ringtrace_event *event, unsigned slot, uint16_t schema, bool stacks)
{
	uint32_t bits = (1u | (uint32_t)stacks << RT_STACKS_SHIFT) << slot;

	rt_atomic_store(&event->schemas[slot], schema, RELEASE);
	rt_atomic_store(&event->sessions, event->sessions | bits, RELEASE);
}

static void offer(struct ringtrace_event *event, unsigned slot)
{
	const struct ringtrace_declaration *declaration = event->declaration;
	const char *providers = attachments[slot].providers;
	bool may_have_stacks =
		declaration->level & RINGTRACE_STACK || attachments[slot].asks_stacks;

	if (is_taken(declaration, providers))
		rt_event_turn_on(event, slot, rt_events_publish(slot, declaration),
				 may_have_stacks && has_stacks(declaration, providers));
}

static void add_keywords(uint64_t *wanted, const char *name, const char *providers)
{
	for_each_entry(entry, providers)
		for (unsigned level = 0; level <= entry.level; level++)
			if (rt_strview_matches(entry.name, name))
				wanted[level] |= entry.keywords ?: UINT64_MAX;
}

static void refresh(struct lasting_provider *provider)
{
	uint64_t wanted[RINGTRACE_VERBOSE + 1] = { 0 };

	for (uint32_t slots = attached; slots; slots &= slots - 1)
		add_keywords(wanted, provider->name, attachments[__builtin_ctz(slots)].providers);
	for (unsigned level = 0; level <= RINGTRACE_VERBOSE; level++)
		rt_atomic_store(&provider->wanted[level], wanted[level], RELAXED);
}

static void refresh_all(void)
{
	rt_map_each(provider, &lasting)
		if (*provider)
			refresh(*provider);
}

static struct lasting_provider *new_provider(const char *name, size_t size)
{
	struct lasting_provider *provider = malloc(sizeof(*provider) + size);

	if (!provider)
		return NULL;
	provider->provider = (struct ringtrace_provider){ sizeof(provider->provider),
							  memcpy(provider->name, name, size) };
	refresh(provider);
	return provider;
}

struct ringtrace_provider *rt_events_provider(const char *name)
{
	size_t size = strlen(name) + 1;
	void **place = lasting.dict.count < RINGTRACE_MAX_DEFINITIONS
			       ? rt_map_put(&lasting, name, size)
			       : rt_map_find(&lasting, name, size);

	if (place && !*place)
		*place = new_provider(name, size);
	return place ? *place : NULL;
}

bool rt_events_wanted(const struct ringtrace_provider *provider, uint32_t level, uint64_t keywords)
{
	const uint64_t *wanted = ((const struct lasting_provider *)provider)->wanted;

	return (uint8_t)level <= RINGTRACE_VERBOSE &&
	       rt_atomic_load(&wanted[(uint8_t)level], RELAXED) & (keywords ?: UINT64_MAX);
}

void rt_events_attach(unsigned slot, const char *providers)
{
	rt_events_lock();
	attachments[slot] =
		(struct attachment){ .providers = providers,
				     .asks_stacks = rt_providers_ask_stacks(providers) };
	attached |= 1u << slot;
	for (struct ringtrace_event *event = NULL; (event = after(event));)
		offer(event, slot);
	refresh_all();
	rt_events_unlock();
}

void rt_event_turn_off(struct ringtrace_event *event, unsigned slot)
{
	uint32_t bits = (1u | 1u << RT_STACKS_SHIFT) << slot;

	rt_atomic_store(&event->sessions, event->sessions & ~bits, RELAXED);
	rt_atomic_store(&event->schemas[slot], 0, RELAXED);
}

void rt_totals_add(struct rt_totals *totals, unsigned slot)
{
	const struct ring_set *set = &rt_writers[slot].set;

	totals->written += rt_atomic_load(&set->header->written, RELAXED);
	for (uint32_t i = 0; i <= set->shape.cpus; i++)
		totals->lost += rt_atomic_load(&set->controls[i].lost, RELAXED);
}

struct rt_totals rt_events_totals(void)
{
	struct rt_totals totals = past;

	for (uint32_t slots = attached; slots; slots &= slots - 1)
		rt_totals_add(&totals, __builtin_ctz(slots));
	return totals;
}

void rt_events_detach(unsigned slot)
{
	rt_events_lock();
	if (attached & 1u << slot)
		rt_totals_add(&past, slot);
	attached &= ~(1u << slot);
	for (struct ringtrace_event *event = NULL; (event = after(event));)
		rt_event_turn_off(event, slot);
	refresh_all();
	rt_dict_free(&attachments[slot].schemas.dict);
	rt_events_unlock();
}

void rt_events_describe(struct rt_buffer *out)
{
	struct rt_buffer schema = { 0 };

	rt_events_lock();
	for (struct ringtrace_event *event = NULL; (event = after(event));) {
		rt_buffer_clear(&schema);
		rt_schema_pack(&schema, event->declaration);
		out->failed |= schema.failed;
		rt_put_uint(out, schema.size, sizeof(uint32_t));
		rt_put(out, schema.data, schema.size);
	}
	rt_events_unlock();
	rt_buffer_free(&schema);
}

bool rt_events_clash(const struct ringtrace_declaration *declaration)
{
	for (struct ringtrace_event *event = *list_of(declaration); event; event = event->next) {
		const struct ringtrace_declaration *other = event->declaration;

		if (other->id == declaration->id && !(other->level & RINGTRACE_DYNAMIC_) &&
		    !strcmp(other->provider->name, declaration->provider->name) &&
		    !rt_schema_same(other, declaration))
			return true;
	}
	return false;
}

void rt_events_count_lost(const struct ringtrace_declaration *declaration)
{
	for (uint32_t slots = attached; slots; slots &= slots - 1) {
		unsigned slot = __builtin_ctz(slots);

		if (is_taken(declaration, attachments[slot].providers))
			__atomic_fetch_add(&rt_writers[slot].set.controls->lost, 1,
					   __ATOMIC_RELAXED);
	}
}

void rt_events_add(struct ringtrace_event *event, const struct ringtrace_declaration *declaration)
{
	struct ringtrace_event **list = list_of(declaration);

	event->declaration = declaration;
	event->next = *list;
	event->link = list;
	if (*list)
		(*list)->link = &event->next;
	*list = event;
	for (uint32_t slots = attached; slots; slots &= slots - 1)
		offer(event, __builtin_ctz(slots));
}

void rt_events_prepare(uint32_t level)
{
	if (level & RINGTRACE_STACK && rt_atomic_load(&names_stacks, RELAXED))
		load_profiler();
}

void rt_events_remove(struct ringtrace_event *event)
{
	for (uint32_t slots = attached; slots; slots &= slots - 1)
		rt_event_turn_off(event, __builtin_ctz(slots));
	/* Not linked if the program exits from an earlier constructor. */
	if (event->link)
		*event->link = event->next;
	if (event->next)
		event->next->link = event->link;
	event->next = NULL;
	event->link = NULL;
}

void ringtrace_register_(struct ringtrace_event *event,
			 const struct ringtrace_declaration *declaration)
{
	RT_KEEP_ERRNO;

	rt_events_lock();
	rt_events_add(event, declaration);
	rt_events_unlock();
	rt_events_prepare(declaration->level);
}

void ringtrace_unregister_(struct ringtrace_event *event)
{
	rt_events_lock();
	rt_events_remove(event);
	rt_events_unlock();
}
