// SPDX-License-Identifier: MIT
/* A Go program: its table is found, and gives rows, names and lines. */
#include "tests/fuzz/fuzz.h"
#include "user/profiler/runtimes/go/names.h"
#include "user/profiler/tables/elf_rows.h"

#define BASE 0x400000
#define FUNCTIONS 4
#define FUNCTION_SIZE 32
#define ROW_LIMIT 40
#define AT(member) (BASE + offsetof(struct image, member))
#define IN_TABLE(member) (AT(member) - AT(header))

/* It has no sections, so all of it is searched. */
struct image {
	Elf64_Ehdr file;
	Elf64_Phdr segment;
	uint8_t code[FUNCTIONS][FUNCTION_SIZE];
	uint64_t header[9];
	char names[64];
	uint32_t units[2];
	char files[8];
	uint8_t values[24];
	uint32_t index[FUNCTIONS + 1][2];
	uint32_t functions[FUNCTIONS][18];
	uint32_t tree[4];
	uint64_t module[RT_GO_MODULE_WORDS];
};

static size_t locations_found;

static void describe_functions(struct image *image)
{
	static const uint32_t names[FUNCTIONS] = { 0, 7, 26, 44 };

	for (uint32_t i = 0; i <= FUNCTIONS; i++) {
		image->index[i][0] = i * FUNCTION_SIZE;
		image->index[i][1] = AT(functions) - AT(index) + i * sizeof(*image->functions);
	}
	for (uint32_t i = 0; i < FUNCTIONS; i++)
		memcpy(image->functions[i],
		       (uint32_t[18]){ i * FUNCTION_SIZE, names[i], [4] = 1, 8, 11, 3, 0, 5,
				       4 << 24 | (i == 1 ? 2 << 8 : 0), [13] = 14 },
		       sizeof(*image->functions));
}

void fuzz_make_seeds(void)
{
	struct image image = {
		.file = { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			    EV_CURRENT },
			  ET_EXEC,
			  RT_ELF_MACHINE,
			  EV_CURRENT,
			  .e_phoff = sizeof(Elf64_Ehdr),
			  .e_phentsize = sizeof(Elf64_Phdr),
			  .e_phnum = 1 },
		.segment = { PT_LOAD, PF_R | PF_W | PF_X, 0, BASE, BASE, sizeof(image),
			     sizeof(image), 0 },
		.code[1] = "UH\x89\xe5\x48\x29\xd7\x48\x89\x3c\x24....\x48\x89\xf4",
		.header = { 0x08010000fffffff1, FUNCTIONS, 1, 0, IN_TABLE(names), IN_TABLE(units),
			    IN_TABLE(files), IN_TABLE(values), IN_TABLE(index) },
		.names = "main.f\0runtime.asmcgocall\0runtime.sigreturn\0runtime.sigpanic",
		.files = "main.go",
		/* Stack deltas, files, lines and inlined calls. */
		.values = { 0, 2, 1, 16, 28, 15, 3, 0, 2, 32, 0, 20, 32, 0, 0, 16, 2, 16, 0 },
		.tree = { 0, 44, 3, 7 },
		.module = { AT(header), AT(names), 64, 64, [13] = AT(index), AT(tree) - AT(index),
			    AT(tree) - AT(index), [20] = AT(code), AT(header),
			    AT(code), [40] = AT(tree) },
	};
	struct rt_buffer seed = { 0 };

	describe_functions(&image);
	rt_put(&seed, &image, sizeof(image));
	fuzz_one((struct fuzz_input){ seed.data, seed.size });
	require(locations_found == FUNCTIONS * FUNCTION_SIZE * 3 / 2);
	fuzz_seed(&seed);
}

static void check_rows(Elf *elf, const struct rt_elf_cfi *cfi)
{
	struct rt_unwind_table table;

	require(!rt_elf_rows(&table, elf, cfi, ROW_LIMIT) && table.count <= ROW_LIMIT);
	for (size_t i = 1; i < table.count; i++)
		require(table.rows[i - 1].offset < table.rows[i].offset);
	rt_unwind_table_free(&table);
}

static void check_names(const struct rt_elf_cfi *cfi)
{
	struct rt_symtab symtab = { 0 };

	rt_go_add_names(&cfi->go, &cfi->input, -1, &symtab);
	rt_symtab_finish(&symtab);
	require(symtab.set.symbols.count <= cfi->go.count);
	rt_symtab_free(&symtab.set);
	rt_symbols_free(&symtab.set.symbols);
}

static void take_row(enum nt_lines_event id, const struct rt_buffer *payload)
{
	(void)id;
	fuzz_touch(payload->data, payload->size);
}

static void check_lines(Elf *elf)
{
	struct rt_line_rows rows = { .root = -1, .next_id = 1, .write = take_row };
	struct rt_line_ids locations[RT_MAX_LOCATIONS];
	struct rt_go_lines lines;

	if (!rt_go_lines_open(&lines, elf))
		return;
	for (uint64_t address = AT(code); address < AT(header); address++)
		locations_found += rt_go_lookup(&lines, address, &rows, locations);
	rt_dict_free(&rows.ids.dict);
	rt_buffer_free(&rows.payload);
}

void fuzz_one(struct fuzz_input input)
{
	char *bytes = fuzz_copy(input);
	Elf *elf = elf_version(EV_CURRENT) ? elf_memory(bytes, input.size) : NULL;
	struct rt_elf_cfi cfi;

	if (rt_elf_cfi(&cfi, elf, -1, "") && cfi.go.count) {
		check_rows(elf, &cfi);
		check_names(&cfi);
		check_lines(elf);
	}
	rt_buffer_free(&cfi.debug_frame);
	elf_end(elf);
	free(bytes);
}
