// SPDX-License-Identifier: MIT
/* Sorts the functions, which are few, so that the rows, which are many, come out in order. */
#include "user/unwind/table.h"

#include <errno.h>
#include <stdlib.h>

#include "user/base/dict.h"
#include "user/base/numbers.h"
#include "user/base/sorted.h"
#include "user/unwind/instructions.h"

/* The sources that follow the two sections. */
#define STUBS 2
#define CODE 3
#define RUNTIME 4

struct piece {
	uint32_t start, end; /* in the file */
	uint32_t source : 3;
	uint32_t entry : 29; /* an offset in a section or the code, or a stub's index */
};

struct compiler {
	const struct rt_unwind_input *input;
	rt_vector(struct piece) pieces;
	rt_row_list rows;
	size_t limit;
	bool cut;
};

bool rt_code_offset(const struct rt_unwind_input *input, uint64_t address, uint64_t size,
		    uint64_t *offset)
{
	for (size_t i = 0; i < RT_MAX_CODE_SEGMENTS; i++) {
		const struct rt_code_segment *segment = &input->segments[i];
		uint64_t into = address - segment->address;

		*offset = segment->offset + into;
		if (into < segment->size && size <= segment->size - into)
			return true;
	}
	return false;
}

/* Leaves out what is not in the code, such as functions that the linker discarded. */
static void add_piece(struct compiler *compiler, uint64_t address, uint64_t size, unsigned source,
		      size_t entry)
{
	uint64_t start;

	if (address && size && rt_code_offset(compiler->input, address, size, &start) &&
	    start <= UINT32_MAX && size <= UINT32_MAX - start && entry < 1 << 29)
		rt_push(&compiler->pieces, (struct piece){ start, start + size, source, entry });
}

static void add_section(struct compiler *compiler, unsigned source)
{
	const struct rt_cfi_section *section = &compiler->input->sections[source];
	struct rt_cfi_function function;
	size_t offset = 0;

	if (!section->size)
		return;
	do {
		if (rt_cfi_function(section, offset, &function))
			add_piece(compiler, function.start, function.end - function.start, source,
				  offset);
	} while ((offset = rt_cfi_skip(section, offset)));
}

static int by_start(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	return RT_ORDER(a->start, b->start) ?: a->source - b->source;
}

/* Replaces a last row at the same offset, and adds none that repeats the rule before it. */
static void add_row(struct compiler *compiler, uint32_t offset, uint32_t rule)
{
	const struct rt_unwind_row *rows = compiler->rows.items;
	size_t count = rt_count(&compiler->rows);
	struct rt_unwind_row row = { offset, rule };

	if (compiler->cut)
		return;
	if (count && rows[count - 1].offset == offset)
		rt_truncate(&compiler->rows, --count);
	if (rule == (count ? rows[count - 1].rule : RT_RULE_NONE))
		return;
	if (count + 1 >= compiler->limit) {
		compiler->cut = true;
		row.rule = RT_RULE_UNSUPPORTED;
	}
	rt_push(&compiler->rows, row);
}

static void compile_function(struct compiler *compiler, const struct piece *piece)
{
	struct rt_cfi_run run;

	if (!rt_cfi_function(&compiler->input->sections[piece->source], piece->entry,
			     &run.function))
		return;
	for (rt_cfi_start(&run); run.address < run.function.end;) {
		uint32_t offset = piece->start + (run.address - run.function.start);

		add_row(compiler, offset, rt_cfi_next(&run));
	}
}

static void compile_piece(struct compiler *compiler, const struct piece *piece)
{
	const struct rt_cfi_section *code = &compiler->input->code;

	if (piece->source == STUBS)
		add_row(compiler, piece->start, compiler->input->stubs[piece->entry].rule);
	else if (piece->source == CODE)
		add_row(compiler, piece->start,
			rt_rule_by_instructions(code->data, code->size, piece->entry));
	else if (piece->source == RUNTIME)
		rt_each(row, &compiler->input->runtime_rows)
			add_row(compiler, row->offset, row->rule);
	else
		compile_function(compiler, piece);
}

/* A piece that starts inside another is left out. */
static void compile_pieces(struct compiler *compiler)
{
	uint32_t reached = 0;

	rt_sort(&compiler->pieces, by_start);
	rt_each(piece, &compiler->pieces) {
		if (piece->start < reached || compiler->cut)
			continue;
		compile_piece(compiler, piece);
		reached = piece->end;
		add_row(compiler, reached, RT_RULE_NONE);
	}
}

uint64_t rt_unwind_hash(const struct rt_unwind_input *input)
{
	const struct rt_cfi_section all[] = { input->sections[0], input->sections[1], input->code,
					      input->runtime };
	uint64_t hash = rt_hash(input->segments, sizeof(input->segments),
				rt_hash(input->stubs, sizeof(input->stubs), 0));

	for (size_t i = 0; i < sizeof(all) / sizeof(*all); i++)
		hash = rt_hash(all[i].data, all[i].size, hash + all[i].address);
	return hash ?: 1;
}

void rt_unwind_functions(const struct rt_unwind_input *input, rt_symbol_list *functions)
{
	struct compiler compiler = { .input = input };

	for (unsigned source = 0; source < STUBS; source++)
		add_section(&compiler, source);
	rt_sort(&compiler.pieces, by_start);
	rt_each(piece, &compiler.pieces)
		if (!rt_count(functions) || piece->start >= rt_last(functions)->end)
			rt_push(functions, (struct rt_symbol){ .start = piece->start, piece->end });
	rt_vector_free(&compiler.pieces);
}

int rt_unwind_compile(struct rt_unwind_table *table, const struct rt_unwind_input *input,
		      size_t limit)
{
	struct compiler compiler = { .input = input, .limit = limit };
	bool failed;

	for (unsigned source = 0; source < STUBS; source++)
		add_section(&compiler, source);
	for (size_t i = 0; i < input->stub_count; i++)
		add_piece(&compiler, input->stubs[i].address, input->stubs[i].size, STUBS, i);
	for (size_t at = 0; at < input->code.size; at += 4)
		add_piece(&compiler, input->code.address + at, 4, CODE, at);
	if (rt_count(&input->runtime_rows))
		rt_push(&compiler.pieces,
			(struct piece){ input->runtime_rows.items->offset,
					rt_last(&input->runtime_rows)->offset, RUNTIME, 0 });
	compile_pieces(&compiler);
	failed = compiler.pieces.bytes.failed || compiler.rows.bytes.failed;
	rt_vector_free(&compiler.pieces);
	if (failed)
		rt_vector_free(&compiler.rows);
	*table = (struct rt_unwind_table){ compiler.rows.items, rt_count(&compiler.rows),
					   compiler.cut };
	return failed ? -ENOMEM : 0;
}

uint32_t rt_unwind_lookup(const struct rt_unwind_table *table, uint64_t offset)
{
	size_t count = rt_bisect(i, table->count, table->rows[i].offset > offset);

	return count ? table->rows[count - 1].rule : RT_RULE_NONE;
}

void rt_unwind_table_free(struct rt_unwind_table *table)
{
	free(table->rows);
	*table = (struct rt_unwind_table){ 0 };
}
