// SPDX-License-Identifier: MIT
/* `ringtrace symbolize`: surveys a trace, reads the debug files that it lacked, and copies it. */
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "user/protocol/profiler.h"
#include "user/tools/cli/input/input.h"
#include "user/tools/cli/result.h"
#include "user/tools/cli/symbolize/rewrite.h"
#include "user/tools/cli/symbolize/search.h"

static const char help[] =
	"Usage: ringtrace symbolize FILE... -o OUT [--debug-dir DIR]\n"
	"\n"
	"Copies a trace, and adds the function names, inlined calls and lines that it lacks.\n"
	"Debug files are found by build id: in DIR, in the system's folders, and on the\n"
	"servers of DEBUGINFOD_URLS. FILE and OUT may be -.\n"
	"\n"
	"  -o, --output OUT       the new trace\n"
	"      --debug-dir DIR    has debug files or unstripped binaries, under any names;\n"
	"                         may be given several times\n";

struct symbolize {
	struct cli_result result;
	struct cli_search search;
	struct cli_modules modules;
	struct rt_trace trace;
	char library[PATH_MAX];
	bool added, missed; /* for some module: anything; a file for its names */
};

/* A module's line table, while the resolver fills it. */
struct table {
	struct cli_module *module;
	uint32_t ids;
	bool adds_calls; /* to a frame that has only its line */
};

static void add_folder(struct cli_search *search, char *path)
{
	if (path && access(path, R_OK))
		exit(cli_wrong_call("symbolize", "--debug-dir %s: %s", path, strerror(errno)));
	*(char **)cli_allocated(rt_extend(&search->folders, 1)) = path;
}

static void parse(struct symbolize *symbolize, int argc, char **argv)
{
	const char *output = NULL;

	for (const char *option; (option = cli_next_option(argc, argv, help));) {
		if (cli_is(option, "--debug-dir"))
			add_folder(&symbolize->search, optarg);
		else
			output = optarg;
	}
	add_folder(&symbolize->search, NULL);
	if (optind == argc)
		exit(cli_wrong_call("symbolize", "symbolize needs a trace"));
	if (!output)
		exit(cli_wrong_call("symbolize",
				    "symbolize needs -o OUT, as it leaves its input as it is"));
	symbolize->result.path = strcmp(output, "-") != 0 ? output : NULL;
}

static bool wants_lines(const struct cli_module *module)
{
	return module->lacks_lines || module->bare.count;
}

static void keep_function(void *context, uint64_t start, uint64_t end, const char *name,
			  const char *parameters)
{
	struct cli_module *module = context;
	char **texts;

	if (rt_symbols_find(&module->functions, start))
		return;
	texts = cli_allocated(rt_extend(&module->texts, 1));
	if (asprintf(texts, "%s%c%s", name, 0, parameters) < 0 ||
	    rt_symbols_set(&module->functions, (struct rt_symbol){ start, end, .data = *texts }))
		cli_allocated(NULL);
}

static void keep_row(void *context, enum nt_lines_event id, const uint8_t *payload, size_t size)
{
	struct table *table = context;
	struct cli_module *module = table->module;
	struct rt_cursor in = rt_cursor(payload, size);
	uint64_t offset;

	rt_take(&in, sizeof(module->table));
	offset = rt_take_varuint(&in);
	if (id != NT_LINES_FRAME)
		table->ids++;
	else if (rt_take_uint(&in, 2) / 3 > 1)
		table->adds_calls |= rt_dict_find(&module->bare, &offset, sizeof(offset)) >= 0;
	rt_put_uint(&module->rows, id, 1);
	rt_put_uint(&module->rows, size, 2);
	rt_put(&module->rows, payload, size);
}

/* A table that is not whole does not take the place of lines that the trace has. */
static int find_lines(const char *library, struct cli_module *module, struct rt_debug_files files)
{
	struct table table = { .module = module };
	struct rt_resolver resolver = { .library = library, .on_row = keep_row, .context = &table };
	size_t count = rt_count(&module->offsets);
	int err = getrandom(&files.table, sizeof(files.table), GRND_INSECURE) < 0 ? -errno : 0;

	for (size_t done = 0; !err && done < count; done += RT_RESOLVER_BATCH) {
		err = rt_resolver_ask(&resolver, &files, table.ids + 1,
				      module->offsets.items + done,
				      MIN(count - done, RT_RESOLVER_BATCH));
		for (err = err ?: -EAGAIN; err == -EAGAIN;)
			err = rt_resolver_poll(&resolver, -1);
	}
	rt_resolver_stop(&resolver);
	cli_allocated(module->rows.failed ? NULL : module);
	if (module->rows.size && !(err && module->has_lines) &&
	    (module->lacks_lines || table.adds_calls))
		module->table = files.table;
	return err;
}

/* On another machine an unchanged file may be another build. Aliases excuse a few differences. */
static bool has_the_same_names(const struct cli_module *module)
{
	size_t same = 0;

	rt_each(offset, &module->offsets) {
		const struct rt_symbol *function = rt_symbols_find(&module->functions, *offset);
		const uint64_t *known = rt_map_find(&module->names, offset, sizeof(*offset));

		same += function && known && *known == cli_name_hash(function->data);
	}
	return same * 100 > module->names.dict.count * 98ul;
}

static bool has_new_names(const struct cli_module *module)
{
	rt_each(offset, &module->unnamed) {
		const struct rt_symbol *function = rt_symbols_find(&module->functions, *offset);

		if (function && !rt_is_offset_name(function->data))
			return true;
	}
	return false;
}

static void tell(struct symbolize *symbolize, const struct cli_module *module,
		 const struct cli_found *found)
{
	const struct cli_found_file *file = cli_found_best(found);
	const char *name = basename(module->path);
	bool names = has_new_names(module), lacked = rt_count(&module->unnamed);

	if (names && module->table)
		cli_note("%s: names and lines from %s", name, file->path);
	else if (names || module->table)
		cli_note("%s: %s from %s", name, names ? "names" : "lines", file->path);
	else if (!*module->build_id && file->fd < 0 && (lacked || module->has_lines))
		cli_warn("%s has no build id, and no file at %s is known to be the one that ran",
			 name, module->path);
	else if (lacked && *module->build_id && found->debug.fd < 0)
		cli_warn("%s: found no debug file with build id %s", name, module->build_id);
	symbolize->added |= names || module->table;
	symbolize->missed |= lacked && *module->build_id && found->debug.fd < 0;
}

static struct rt_debug_files files_of(const struct cli_module *module,
				      const struct cli_found *found)
{
	return (struct rt_debug_files){ .elf = found->binary.fd,
					.debug = found->debug.fd,
					.shared = found->shared.fd,
					.root = -1,
					.bias = found->binary.fd >= 0 ? found->binary.facts.bias
								      : module->bias,
					.path = found->near };
}

static void read_module(struct symbolize *symbolize, struct cli_module *module)
{
	struct rt_debug_files files;
	struct cli_found found;
	int err = 0;

	cli_search_files(&symbolize->search, module, &found);
	files = files_of(module, &found);
	if (rt_count(&module->unnamed) || !*module->build_id)
		symbolize->search.elf->find_functions(&files, module->offsets.items,
						      rt_count(&module->offsets), keep_function,
						      module);
	if (!*module->build_id && !has_the_same_names(module)) {
		rt_symbols_free(&module->functions);
		cli_found_close(&found);
	}
	if (wants_lines(module) && found.debug.fd >= 0 && found.debug.facts.has_dwarf)
		err = find_lines(symbolize->library, module, files);
	if (err)
		cli_warn("%s: cannot read the lines in %s: %s", basename(module->path),
			 found.debug.path, rt_resolver_strerror(err));
	tell(symbolize, module, &found);
	cli_found_close(&found);
}

static int write_trace(struct symbolize *symbolize)
{
	int err;

	if (cli_modules_survey(&symbolize->modules, &symbolize->trace))
		return CLI_FAILED;
	symbolize->search.recorded = rt_input_date(symbolize->trace.inputs[0]);
	rt_map_each(module, &symbolize->modules.all)
		if (rt_count(&(*module)->unnamed) || wants_lines(*module))
			read_module(symbolize, *module);
	if (symbolize->missed || !symbolize->added)
		cli_note(
			"%sdebug files are looked for in each --debug-dir, and on the servers in DEBUGINFOD_URLS",
			symbolize->added ? "" : "found nothing to add; ");
	err = cli_rewrite(symbolize->result.out, &symbolize->trace, &symbolize->modules,
			  symbolize->search.elf->symbol_schema());
	return err ? cli_fail("cannot write the trace: %s", strerror(-err)) : CLI_OK;
}

static int run(struct symbolize *symbolize, char **paths)
{
	char why[RT_WHY_SIZE] = "cannot find " RT_PROFILER_LIBRARY;
	const struct rt_profiler_ops *profiler = rt_profiler_load(why);
	int written, read;

	if (!profiler || !rt_profiler_neighbour(RT_PROFILER_LIBRARY, symbolize->library))
		return cli_fail("%s", why);
	symbolize->search.elf = profiler->afterwards;
	if (cli_input_open(&symbolize->trace, &(struct cli_filter){ 0 }, paths))
		return CLI_FAILED;
	written = cli_result_open(&symbolize->result, &symbolize->trace)
			  ?: cli_result_close(&symbolize->result, write_trace(symbolize));
	read = cli_input_close(&symbolize->trace);
	return written ?: read;
}

int cli_symbolize(int argc, char **argv)
{
	struct symbolize symbolize = {
		.result = { "symbolize", .binary = "a trace", .is_trace = true },
	};
	int status;

	parse(&symbolize, argc, argv);
	status = run(&symbolize, argv + optind);
	cli_modules_free(&symbolize.modules);
	cli_search_free(&symbolize.search);
	return status;
}
