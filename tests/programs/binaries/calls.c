// SPDX-License-Identifier: MIT
/* Calls leaf() of chain.c to do nothing, and libc's strlen(), so that much time is in their stubs.
 */
#include <string.h>

#include "tests/programs/burn.h"

void leaf(long turns);

__attribute__((weak)) void (*volatile taken)(long);
static const char *volatile empty = "";

int main(void)
{
#ifdef TAKE_ADDRESS
	taken = leaf;
#endif
	while (thread_cpu_us() < 100000)
		for (int i = 0; i < 100000; i++)
			leaf((long)strlen(empty));
	return 0;
}
