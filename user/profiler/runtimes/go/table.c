// SPDX-License-Identifier: MIT
/* The layouts are those of pcHeader, moduledata and _func in Go's package runtime. */
#include "user/profiler/runtimes/go/table.h"

#include <stdlib.h>
#include <sys/param.h>

#include "user/base/sorted.h"
#include "user/profiler/symbols/elf_tables.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define HEADER_SIZE 72
#define MAX_SIZE (256 << 20)
#define MAX_NAME 4096
#define RELATIVE (RT_ELF_MACHINE == EM_X86_64 ? R_X86_64_RELATIVE : R_AARCH64_RELATIVE)

#define FLAG_TOP_FRAME 1
#define FLAG_SP_WRITE 2
#define PCDATA_INLINED 2
#define FUNCDATA_INLINE_TREE 3

/* Words of moduledata. A slice is an address, a length and a capacity. */
enum {
	HEADER,
	NAMES,
	FUNCTIONS = 13,
	MIN_PC = 20,
	MAX_PC,
	TEXT,
};

static struct rt_cursor read_at(Elf *elf, uint64_t address, uint64_t size)
{
	Elf_Data *data = size <= MAX_SIZE ? rt_elf_read(elf, address, size, ELF_T_BYTE) : NULL;

	return data ? rt_cursor(data->d_buf, data->d_size) : rt_cursor("", 0);
}

static bool is_module(Elf *elf, const uint64_t *words)
{
	uint64_t distance = words[NAMES] - words[HEADER];
	uint32_t magic;

	if (distance < HEADER_SIZE || distance > 2ULL * HEADER_SIZE || !words[NAMES + 1] ||
	    words[NAMES + 1] != words[NAMES + 2] || words[FUNCTIONS] <= words[NAMES] ||
	    words[FUNCTIONS + 1] != words[FUNCTIONS + 2] || words[MIN_PC] >= words[MAX_PC])
		return false;
	magic = rt_go_u32(read_at(elf, words[HEADER], sizeof(magic)), 0);
	return magic == MAGIC_1_18 || magic == MAGIC_1_20;
}

static bool search(struct rt_go_table *table, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i + RT_GO_MODULE_WORDS <= count; i++) {
		if (is_module(table->elf, words + i)) {
			memcpy(table->module, words + i, sizeof(table->module));
			return true;
		}
	}
	return false;
}

/* Some linkers leave the pointers of a PIE zero in the file. */
static void relocate(Elf *elf, uint64_t *words, size_t count, uint64_t address)
{
	Elf_Data *dynamic = rt_elf_dynamic(elf);
	struct rt_cursor in = read_at(elf, rt_elf_dynamic_value(dynamic, DT_RELA),
				      rt_elf_dynamic_value(dynamic, DT_RELASZ));

	while (rt_cursor_left(&in)) {
		uint64_t index = (rt_take_uint(&in, 8) - address) / sizeof(*words);
		uint64_t type = rt_take_uint(&in, 8), addend = rt_take_uint(&in, 8);

		if (type == RELATIVE && index < count)
			words[index] = addend;
	}
}

/* Where moduledata lies. A native program is known by its section headers alone. */
static bool find_data(Elf *elf, GElf_Shdr *data)
{
	GElf_Phdr segment;

	if (rt_elf_has_sections(elf))
		return rt_elf_find_section(elf, ".go.module", data) ||
		       rt_elf_find_section(elf, ".noptrdata", data);
	*data = (GElf_Shdr){ 0 };
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W)
			*data = (GElf_Shdr){ .sh_addr = segment.p_vaddr,
					     .sh_size = segment.p_filesz };
	return data->sh_size;
}

/* It is found by its shape: a stripped file has no symbol for it, nor a PIE a section for the
 * table. */
static bool find_module(struct rt_go_table *table)
{
	struct rt_cursor bytes;
	uint64_t *words;
	GElf_Shdr data;
	size_t count;
	bool found;

	if (!find_data(table->elf, &data))
		return false;
	bytes = read_at(table->elf, data.sh_addr, data.sh_size);
	count = rt_cursor_left(&bytes) / sizeof(*words);
	words = count ? malloc(count * sizeof(*words)) : NULL;
	if (!words)
		return false;
	found = search(table, memcpy(words, bytes.at, count * sizeof(*words)), count);
	if (!found) {
		relocate(table->elf, words, count, data.sh_addr);
		found = search(table, words, count);
	}
	free(words);
	return found;
}

bool rt_go_has_table(Elf *elf)
{
	return find_module(&(struct rt_go_table){ .elf = elf });
}

static uint64_t entry_of(const struct rt_go_table *table, uint32_t index)
{
	return table->text + rt_go_u32(table->functions, 8ULL * index);
}

static bool read_header(struct rt_go_table *table)
{
	const uint64_t *module = table->module;
	struct rt_cursor in = table->all =
		read_at(table->elf, module[HEADER],
			module[FUNCTIONS] + module[FUNCTIONS + 1] - module[HEADER]);

	table->before_1_20 = rt_take_uint(&in, 4) == MAGIC_1_18;
	rt_take(&in, 2);
	table->quantum = rt_take_uint(&in, 1);
	if (rt_take_uint(&in, 1) != sizeof(uint64_t))
		return false;
	table->count = rt_take_uint(&in, 8);
	rt_take(&in, 16); /* the count of files, and a word that Go 1.26 leaves empty */
	table->names = rt_go_from(table->all, rt_take_uint(&in, 8));
	table->units = rt_go_from(table->all, rt_take_uint(&in, 8));
	table->files = rt_go_from(table->all, rt_take_uint(&in, 8));
	table->values = rt_go_from(table->all, rt_take_uint(&in, 8));
	table->functions = rt_go_from(table->all, rt_take_uint(&in, 8));
	table->text = module[TEXT];
	/* The runtime checks the bounds likewise when it starts. */
	return !in.failed && table->count < rt_cursor_left(&table->functions) / 8 &&
	       entry_of(table, 0) == module[MIN_PC] &&
	       entry_of(table, table->count) == module[MAX_PC];
}

bool rt_go_table_open(struct rt_go_table *table, Elf *elf)
{
	*table = (struct rt_go_table){ .elf = elf };
	if (find_module(table) && read_header(table))
		return true;
	*table = (struct rt_go_table){ 0 };
	return false;
}

bool rt_go_function(const struct rt_go_table *table, uint32_t index, struct rt_go_function *out)
{
	struct rt_cursor in =
		rt_go_from(table->functions, rt_go_u32(table->functions, 8ULL * index + 4));
	uint64_t end = entry_of(table, index + 1), pcdata_count, flags;

	*out = (struct rt_go_function){ .entry = table->text + rt_take_uint(&in, 4) };
	out->size = end - out->entry;
	out->name = rt_take_uint(&in, 4);
	rt_take(&in, 8); /* the size of its arguments, and where deferred calls return */
	for (int which = RT_GO_SP_DELTA; which <= RT_GO_LINE; which++)
		out->values[which] = rt_take_uint(&in, 4);
	pcdata_count = rt_take_uint(&in, 4);
	out->unit = rt_take_uint(&in, 4);
	out->first_line = table->before_1_20 ? 0 : rt_take_uint(&in, 4);
	flags = rt_take_uint(&in, 3) >> 8;
	out->outermost = flags & FLAG_TOP_FRAME;
	out->writes_sp = flags & FLAG_SP_WRITE;
	out->inline_tree = rt_take_uint(&in, 1) > FUNCDATA_INLINE_TREE
				   ? rt_go_u32(in, 4 * (pcdata_count + FUNCDATA_INLINE_TREE))
				   : UINT32_MAX;
	if (pcdata_count > PCDATA_INLINED)
		out->values[RT_GO_INLINED] = rt_go_u32(in, 4ULL * PCDATA_INLINED);
	return !in.failed && out->entry == entry_of(table, index) && out->entry < end &&
	       out->values[RT_GO_SP_DELTA];
}

bool rt_go_function_at(const struct rt_go_table *table, uint64_t address,
		       struct rt_go_function *out)
{
	size_t count = rt_bisect(i, table->count, entry_of(table, i) > address);

	return count && rt_go_function(table, count - 1, out) && address - out->entry < out->size;
}

const char *rt_go_string(struct rt_cursor strings, uint64_t place)
{
	struct rt_cursor in = rt_go_from(strings, place);

	return memchr(in.at, '\0', MIN(rt_cursor_left(&in), MAX_NAME)) ? (const char *)in.at : "";
}

bool rt_go_is_signal_stub(const char *name)
{
	return !strcmp(name, "runtime.sigreturn") || !strcmp(name, "runtime.sigreturn__sigaction");
}

struct rt_go_run rt_go_runs(const struct rt_go_table *table, const struct rt_go_function *function,
			    enum rt_go_value which)
{
	uint64_t place = function->values[which];

	return (struct rt_go_run){ .value = -1,
				   .rest = rt_go_from(table->values, place ?: UINT64_MAX) };
}

/* Each is a change of the value, in zigzag code, and a length. A change of 0 ends them. */
bool rt_go_next_run(const struct rt_go_table *table, const struct rt_go_function *function,
		    struct rt_go_run *run)
{
	uint32_t change = rt_take_varuint(&run->rest);
	uint64_t length = (uint64_t)(uint32_t)rt_take_varuint(&run->rest) * table->quantum;

	if ((!change && run->end) || !length || length > function->size - run->end)
		return false;
	run->value = (int32_t)((uint32_t)run->value + (change >> 1 ^ -(change & 1)));
	run->start = run->end;
	run->end += length;
	return true;
}
