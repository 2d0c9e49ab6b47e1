// SPDX-License-Identifier: MIT
/* names_of FILE: prints "start end name" for each function that the profiler finds, by offset. */
#include <fcntl.h>
#include <stdio.h>

#include "tests/unit/symtab.h"

int main(int argc, char **argv)
{
	struct rt_symtab symtab = { 0 };

	rt_symtab_add_elf(&symtab, open(argv[argc - 1], O_RDONLY), -1, argv[argc - 1]);
	rt_symtab_finish(&symtab);
	rt_symbols_each(symbol, &symtab.set.symbols)
		printf("%lu %lu %s\n", symbol->start, symbol->end, name_at(&symtab, symbol->start));
	free_symtab(&symtab);
	return 0;
}
