// SPDX-License-Identifier: MIT
/* A library whose constructor runs before that of libringtrace-hooks.so. */
#include <stdlib.h>

static void *volatile last;

static __attribute__((constructor)) void allocate_early(void)
{
	last = malloc(4001);
}

int main(void)
{
	return 0;
}
