// SPDX-License-Identifier: MIT
#include "user/profiler/rows/lines.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "user/base/numbers.h"
#include "user/base/spawn.h"
#include "user/base/system.h"
#include "user/profiler/rows/rows.h"
#include "user/profiler/runtimes/go/table.h"
#include "user/profiler/symbols/dwarf/files.h"

/* With the spare room in our own buffers, the two come to 64 MiB. */
#define RESOLVER_BUDGET (50 << 20)
#define KEPT_BUDGET (7 << 20)
#define KEPT_ROW_COST 48 /* apart from its payload */
#define KEY_SIZE sizeof(uint64_t[2])
#define ID_BIT (1ULL << 63) /* in a key, for a function or a file */
/* After a failure, so that modules which do not fit together keep no resolver always busy. */
#define RESTART_DELAY (2 * RT_SECOND)
/* It then gives its memory back, and its hold on deleted files. */
#define IDLE_TIME (300 * RT_SECOND)

/* It names nothing, but says that the module has lines. The rest is the flusher's. */
struct table {
	struct rt_symbol_set set;
	uint64_t key; /* or 0 */
	uint32_t ids;
	bool failed;
};

static char library[PATH_MAX]; /* empty if this code is linked into a program */

/* Now, because dladdr() takes the loader's lock, which a flusher must not. */
static __attribute__((constructor)) void find_library(void)
{
	struct link_map *self;
	Dl_info info;

	if (!dladdr1(library, &info, (void **)&self, RTLD_DL_LINKMAP) || !*self->l_name ||
	    !rt_resolver_prepare() || !realpath(self->l_name, library))
		*library = '\0';
}

static bool has_lines(int fd, const struct rt_module *module)
{
	int found = rt_dwarf_find(fd, module->root, module->path);
	Elf *elf = found < 0 ? rt_elf_begin(fd) : NULL;
	bool is_go = elf && rt_go_has_table(elf);

	elf_end(elf);
	if (found >= 0)
		close(found);
	return found >= 0 || is_go;
}

static void load(struct rt_symbol_set *set, const struct rt_module *module)
{
	struct table *table = (struct table *)set;
	int fd = *library ? rt_module_file(module) : -1;
	bool found;

	if (fd < 0)
		return;
	found = has_lines(fd, module);
	close(fd);
	if (found && getrandom(&table->key, sizeof(table->key), GRND_INSECURE) < 0)
		table->key = rt_hash(&module->identity, sizeof(module->identity), rt_now());
}

const struct rt_symbol_provider rt_dwarf_provider = { RT_FRAME_NATIVE, sizeof(struct table),
						      .load = load };

static struct table *table_of(const struct rt_module *module)
{
	struct rt_symbol_set *set = module->sets;

	while (set && set->provider != &rt_dwarf_provider)
		set = set->next;
	return (struct table *)set;
}

uint64_t rt_lines_table(const struct rt_lines *lines, const struct rt_module *module)
{
	return lines->config && !lines->config->no_lines && table_of(module) ? table_of(module)->key
									     : 0;
}

static struct rt_kept_row *find_kept(const struct rt_lines *lines, uint64_t table, uint64_t number)
{
	return rt_map_find(&lines->kept, (uint64_t[]){ table, number }, KEY_SIZE);
}

/* A frame goes behind its functions and files. */
static void write_kept(struct rt_lines *lines, struct rt_kept_row *row)
{
	struct rt_cursor in, payload;
	unsigned id;

	if (!row || !row->place || row->segment == lines->segment)
		return;
	row->segment = lines->segment;
	in = rt_cursor(lines->payloads.data + row->place, lines->payloads.size - row->place);
	id = in.at[-1];
	in = payload = rt_take_sized(&in);
	if (id == NT_LINES_FRAME) {
		uint64_t table = rt_take_uint(&in, sizeof(table));

		rt_take_varuint(&in); /* its offset */
		for (rt_take(&in, 2); rt_cursor_left(&in); rt_take_varuint(&in)) {
			write_kept(lines, find_kept(lines, table, rt_take_varuint(&in) | ID_BIT));
			write_kept(lines, find_kept(lines, table, rt_take_varuint(&in) | ID_BIT));
		}
	}
	rt_rows_write_payload(&lines->target, RT_ROW_LINES + id, payload.at,
			      rt_cursor_left(&payload));
}

static void give_up(struct rt_lines *lines, struct rt_module *module, const char *why)
{
	if (!table_of(module)->failed)
		lines->config->log(
			RINGTRACE_WARNING,
			"the lines and inlined calls of %s are left to `ringtrace symbolize`: %s",
			module->path, why);
	table_of(module)->failed = true;
}

static void on_row(void *context, enum nt_lines_event id, const uint8_t *payload, size_t size)
{
	struct rt_lines *lines = context;
	struct rt_cursor in = rt_cursor(payload, size);
	uint64_t key[] = { rt_take_uint(&in, sizeof(*key)), 0 };
	struct rt_kept_row *row;

	key[1] = id == NT_LINES_FRAME ? rt_take_varuint(&in) & ~ID_BIT
				      : rt_take_varuint(&in) | ID_BIT;
	table_of(lines->asked)->ids += id != NT_LINES_FRAME;
	row = rt_map_put(&lines->kept, key, KEY_SIZE);
	if (!row || !rt_buffer_reserve(&lines->payloads, size + 3)) {
		give_up(lines, lines->asked, "memory ran out");
		return;
	}
	rt_put_uint(&lines->payloads, id, 1);
	*row = (struct rt_kept_row){ .place = lines->payloads.size };
	rt_put_uint(&lines->payloads, size, 2);
	rt_put(&lines->payloads, payload, size);
	if (id == NT_LINES_FRAME)
		write_kept(lines, row);
}

void rt_lines_open(struct rt_lines *lines, const struct rt_profiler_config *config)
{
	*lines = (struct rt_lines){
		.config = config,
		.resolver = { library, RESOLVER_BUDGET, .orphan = config->scope == RT_SCOPE_SELF,
			      on_row, lines },
		.segment = 1,
	};
}

void rt_lines_need(struct rt_lines *lines, const struct rt_row_target *target,
		   struct rt_module *module, uint64_t offset)
{
	struct table *table = table_of(module);
	struct rt_kept_row *row = find_kept(lines, table->key, offset);

	lines->target = *target;
	if (row)
		write_kept(lines, row);
	else if (!table->failed &&
		 rt_map_put(&lines->kept, (uint64_t[]){ table->key, offset }, KEY_SIZE) &&
		 rt_push(&lines->wanted, { module, offset }))
		rt_module_hold(module);
}

static void remove_settled(struct rt_lines *lines)
{
	size_t count = 0;

	rt_each(line, &lines->wanted) {
		const struct table *table = table_of(line->module);

		if (table->failed || find_kept(lines, table->key, line->offset)->place)
			rt_module_release(line->module);
		else
			lines->wanted.items[count++] = *line;
	}
	rt_truncate(&lines->wanted, count);
}

/* A resolver frees nothing, and may be killed, so only a new one's failure is the module's. */
static void end_request(struct rt_lines *lines, int err)
{
	if (err && err != -ETIME && lines->answered)
		lines->not_before = rt_now() + RESTART_DELAY;
	else if (err)
		give_up(lines, lines->asked, rt_resolver_strerror(err));
	lines->answered = !err;
	lines->asked = NULL;
	remove_settled(lines);
}

/*
 * Why a program that we are in cannot have a resolver, or NULL. What a seccomp filter does is only
 * found out by trying. A container's is init's too, and others may have let the finisher start.
 */
static const char *obstacle(const struct rt_profiler_config *config)
{
	long filters = rt_seccomp_filters("/proc/thread-self/status");

	if (getpid() == 1)
		return "process 1 would become the parent of the process that reads them";
	if (filters < 0 || (filters > MAX(config->tried_filters, 0) &&
			    filters > rt_seccomp_filters("/proc/1/status")))
		return "a seccomp filter might kill the program for starting the process that reads them";
	return NULL;
}

static int compare_offsets(const void *a, const void *b)
{
	return RT_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* For the module that has waited longest. */
static void ask(struct rt_lines *lines)
{
	struct rt_module *module = lines->asked = lines->wanted.items->module;
	const char *why =
		!lines->resolver.running && lines->resolver.orphan ? obstacle(lines->config) : NULL;
	struct table *table = table_of(module);
	struct rt_debug_files files = {
		table->key, why ? -1 : rt_module_file(module), -1, -1, module->root, 0, module->path
	};
	uint64_t offsets[RT_RESOLVER_BATCH];
	size_t count = 0;
	int err = -ESTALE;

	rt_each(line, &lines->wanted)
		if (line->module == module && count < RT_RESOLVER_BATCH)
			offsets[count++] = line->offset;
	qsort(offsets, count, sizeof(*offsets), compare_offsets);
	lines->user = geteuid();
	lines->used = rt_now();
	if (files.elf >= 0) {
		err = rt_resolver_ask(&lines->resolver, &files, table->ids + 1, offsets, count);
		close(files.elf);
	} else {
		give_up(lines, module, why ?: "its file is gone or overwritten");
	}
	if (err)
		end_request(lines, err);
}

static void stop(struct rt_lines *lines)
{
	rt_resolver_stop(&lines->resolver);
	lines->asked = NULL;
	lines->answered = false;
}

/* What the trace has stays good. Addresses that come again are resolved again. */
static void forget_if_full(struct rt_lines *lines)
{
	if (lines->payloads.size + (size_t)lines->kept.dict.count * KEPT_ROW_COST < KEPT_BUDGET)
		return;
	stop(lines);
	rt_dict_free(&lines->kept.dict);
	rt_buffer_free(&lines->payloads);
	rt_each(line, &lines->wanted)
		if (!rt_map_put(&lines->kept,
				(uint64_t[]){ table_of(line->module)->key, line->offset },
				KEY_SIZE))
			give_up(lines, line->module, "memory ran out");
	remove_settled(lines);
}

bool rt_lines_advance(struct rt_lines *lines, bool hurry)
{
	int result;

	/* A program that has become another user must not keep a helper that has not. */
	if (lines->resolver.running &&
	    (lines->user != geteuid() || rt_now() > lines->used + IDLE_TIME))
		stop(lines);
	lines->target.moment.time = 0; /* that of the row before */
	if (lines->asked && (result = rt_resolver_poll(&lines->resolver, 0)) != -EAGAIN) {
		end_request(lines, result);
		forget_if_full(lines);
	}
	while (!lines->asked && rt_count(&lines->wanted) && (hurry || rt_now() > lines->not_before))
		ask(lines);
	return !rt_count(&lines->wanted);
}

void rt_lines_finish(struct rt_lines *lines, uint64_t timeout)
{
	uint64_t deadline = rt_now() + timeout;

	while (!rt_lines_advance(lines, true) && rt_now() < deadline)
		poll(&(struct pollfd){ lines->resolver.socket, POLLIN, 0 }, 1, 100);
	rt_each(line, &lines->wanted)
		give_up(lines, line->module, rt_resolver_strerror(-ETIME));
}

void rt_lines_close(struct rt_lines *lines)
{
	rt_resolver_stop(&lines->resolver);
	rt_each(line, &lines->wanted)
		rt_module_release(line->module);
	rt_vector_free(&lines->wanted);
	rt_dict_free(&lines->kept.dict);
	rt_buffer_free(&lines->payloads);
}
