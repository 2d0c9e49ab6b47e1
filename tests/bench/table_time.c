// SPDX-License-Identifier: MIT
/* table_time FILE: compiles a file's unwind table, and prints its rows and the time in ns. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>

#include "ring/clock.h"
#include "tests/unit/file_rows.h"

int main(int argc, char **argv)
{
	uint64_t began = rt_now();
	struct rt_unwind_table table;

	if (argc != 2 || file_rows(&table, open(argv[1], O_RDONLY), UINT32_MAX, false))
		errx(1, "expected an ELF file");
	printf("%zu %lu\n", table.count, rt_now() - began);
	rt_unwind_table_free(&table);
	return 0;
}
