// SPDX-License-Identifier: MIT
/* Built twice, into libraries that differ only in one function's name and the size of its frame. */
#ifndef NAME
#define NAME through_a
#define LETTER 'a'
#endif

void NAME(void (*function)(long), long us)
{
	volatile char frame[256 * (LETTER - 'a' + 1)];

	frame[0] = 0;
	function(us);
	(void)frame[0];
}
