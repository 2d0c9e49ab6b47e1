// SPDX-License-Identifier: MIT
/* Which sessions want a heap's report, and its way to them. Sets of sessions are masks of slots. */
#include "user/library/runtimes/heap.h"

#include <stddef.h>

#include "nettrace/clr.h"
#include "user/base/log.h"
#include "user/base/sized.h"
#include "user/library/callbacks/subscription.h"
#include "user/library/runtimes/runtimes.h"

#define DEFAULT_WAIT_MS 10000

static const char *lists[RINGTRACE_MAX_SESSIONS]; /* of providers; NULL unless it is open */
static uint32_t opening;			  /* their next request for state is the first */
static uint32_t want_graph, want_moves;

static struct {
	uintptr_t handle; /* never reused; 0 if there is no heap */
	struct ringtrace_heap_options options;
	struct ringtrace_provider_handle *provider;
} heap;

static uintptr_t last_handle;

static struct {
	bool under_way;
	uint32_t number;
	uint32_t slots, graph_slots, move_slots;
	int error;
} report;

/* A heap walk stops the program, so "*" does not ask for one. */
static bool asks_by_name(const char *list, uint64_t keyword)
{
	for_each_entry(entry, list)
		if (rt_strview_in(entry.name, NT_PROVIDER_CLR) && entry.level >= RINGTRACE_INFO &&
		    (!entry.keywords || entry.keywords & keyword))
			return true;
	return false;
}

static void set_bit(uint32_t *mask, unsigned slot, bool on)
{
	rt_atomic_store(mask, (*mask & ~(1u << slot)) | (uint32_t)on << slot, RELEASE);
}

void rt_heap_open(unsigned slot, const char *providers)
{
	lists[slot] = providers ?: "";
	set_bit(&want_moves, slot, asks_by_name(lists[slot], NT_CLR_MOVEMENT));
}

static void give_up(unsigned slot, int err)
{
	report.error = report.error ?: err;
	set_bit(&report.slots, slot, false);
}

void rt_heap_close(unsigned slot)
{
	lists[slot] = NULL;
	set_bit(&opening, slot, false);
	set_bit(&want_graph, slot, false);
	set_bit(&want_moves, slot, false);
	if (report.slots & 1u << slot)
		give_up(slot, -EPIPE);
}

/* The thread that was reporting may not be here. */
void rt_heap_forked(void)
{
	report.under_way = false;
}

/* Sessions ask for state at their start and end too, which is no reason for a walk. */
static bool asks_for_graph(const struct ringtrace_request *request)
{
	const struct rt_subscription *subscription = rt_subscription_of(request);
	unsigned slot = subscription->slot;
	bool first;

	if (slot == RT_NO_SLOT || !lists[slot] || subscription->closing)
		return false;
	first = opening & 1u << slot;
	set_bit(&opening, slot, request->command == RINGTRACE_COMMAND_ENABLE);
	if (request->command != RINGTRACE_COMMAND_CAPTURE_STATE ||
	    !(first ? asks_by_name(lists[slot], NT_CLR_HEAP_DUMP)
		    : rt_providers_take(lists[slot], NT_PROVIDER_CLR, RINGTRACE_INFO,
					NT_CLR_HEAP_DUMP)))
		return false;
	set_bit(&want_graph, slot, true);
	return true;
}

static void on_request(void *handle, const struct ringtrace_request *request)
{
	struct ringtrace_heap_options options;
	struct rt_caller caller;
	bool asked;

	rt_caller_enter(&caller, &rt_events);
	asked = rt_heap_exists(handle) && asks_for_graph(request);
	options = heap.options;
	rt_caller_leave(&caller);
	if (asked && options.callback)
		options.callback(options.context, handle);
}

bool rt_heap_exists(const struct ringtrace_heap *handle)
{
	return handle && (uintptr_t)handle == rt_atomic_load(&heap.handle, RELAXED);
}

static int reserve(const struct ringtrace_heap_options *options, struct ringtrace_heap **handle)
{
	RT_GUARD(caller, &rt_events);
	int err = rt_check_size(options, offsetof(typeof(*options), reserved),
				"ringtrace_heap_options");

	if (err || !handle)
		return err ?: -EINVAL;
	if (heap.handle)
		return rt_fail(-EEXIST, "this process has a heap already; delete that one first");
	heap.options =
		(struct ringtrace_heap_options){ .callback = options->callback,
						 .context = options->context,
						 .wait_ms = options->wait_ms ?: DEFAULT_WAIT_MS };
	rt_atomic_store(&heap.handle, ++last_handle, RELAXED);
	*handle = (struct ringtrace_heap *)last_handle;
	return 0;
}

static int listen_for_requests(struct ringtrace_heap *handle)
{
	struct ringtrace_provider_options options = { sizeof(options), NT_PROVIDER_CLR, on_request,
						      handle };
	int err = ringtrace_provider_create(&options, &heap.provider);

	if (err)
		rt_atomic_store(&heap.handle, 0, RELAXED);
	return err;
}

int ringtrace_heap_create(const struct ringtrace_heap_options *options,
			  struct ringtrace_heap **handle)
{
	static const struct ringtrace_heap_options defaults = { .size = sizeof(defaults) };

	return reserve(options ?: &defaults, handle) ?: listen_for_requests(*handle);
}

int ringtrace_heap_delete(struct ringtrace_heap *handle)
{
	struct ringtrace_provider_handle *provider;
	struct rt_caller caller;
	int err;

	rt_caller_enter(&caller, &rt_events);
	err = !rt_heap_exists(handle) ? -ESRCH : report.under_way ? -EBUSY : 0;
	provider = heap.provider;
	if (!err) {
		rt_atomic_store(&heap.handle, 0, RELAXED);
		rt_atomic_store(&want_graph, 0, RELAXED);
	}
	rt_caller_leave(&caller);
	return err ?: ringtrace_provider_delete(provider);
}

unsigned ringtrace_heap_wanted(const struct ringtrace_heap *handle)
{
	if (!rt_heap_exists(handle))
		return 0;
	if (rt_atomic_load(&want_graph, RELAXED))
		return RINGTRACE_HEAP_GRAPH | RINGTRACE_HEAP_MOVES;
	return rt_atomic_load(&want_moves, RELAXED) ? RINGTRACE_HEAP_MOVES : 0;
}

int64_t rt_heap_claim(const struct ringtrace_heap *handle, unsigned parts)
{
	RT_GUARD(caller, &rt_events);
	uint32_t graph = parts & RINGTRACE_HEAP_GRAPH ? want_graph : 0;
	uint32_t moves = parts & RINGTRACE_HEAP_MOVES ? want_moves | graph : 0;

	if (!rt_heap_exists(handle))
		return -ESRCH;
	if (report.under_way)
		return -EBUSY;
	if (!(graph | moves))
		return -ENODATA;
	rt_atomic_store(&want_graph, want_graph & ~graph, RELAXED);
	report = (typeof(report)){ true, report.number + 1, graph | moves, graph, moves, 0 };
	return report.number;
}

static void send_to(unsigned slot, unsigned id, const void *payload, size_t size,
		    struct rt_caller *caller)
{
	uint64_t deadline = rt_now() + heap.options.wait_ms * RT_MS;
	const struct ring_writer *writer = &rt_writers[slot];

	while (report.slots & 1u << slot &&
	       !rt_runtime_send(slot, rt_now(), (struct rt_runtime_head){ id, 0 }, payload, size)) {
		if (ring_set_orphaned(&writer->set)) {
			give_up(slot, -EPIPE);
		} else if (rt_now() > deadline) {
			__atomic_fetch_add(&ring_spare_control(writer)->lost, 1, __ATOMIC_RELAXED);
			give_up(slot,
				rt_fail(-ETIMEDOUT,
					"a session took nothing for %u ms, so its heap report is cut short; check its reader",
					heap.options.wait_ms));
		} else {
			rt_runtime_await_room(slot, caller);
		}
	}
}

static unsigned parts_of(unsigned slot)
{
	return (report.graph_slots >> slot & 1 ? RINGTRACE_HEAP_GRAPH : 0) |
	       (report.move_slots >> slot & 1 ? RINGTRACE_HEAP_MOVES : 0);
}

void rt_heap_send(unsigned id, const void *payload, size_t size, unsigned with, unsigned without)
{
	RT_GUARD(caller, &rt_events);

	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		if (report.slots & 1u << slot && (parts_of(slot) & (with | without)) == with)
			send_to(slot, id, payload, size, &caller);
}

int rt_heap_failure(void)
{
	return rt_atomic_load(&report.slots, ACQUIRE) ? 0 : report.error ?: -EPIPE;
}

int rt_heap_release(void)
{
	RT_GUARD(caller, &rt_events);

	report.under_way = false;
	rt_atomic_store(&report.slots, 0, RELAXED);
	return report.error;
}
