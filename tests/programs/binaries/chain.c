// SPDX-License-Identifier: MIT
/*
 * A library that needs no relocation, so that the simplest loader can run it. All its time is in
 * outer > middle > leaf, none of which has a frame pointer.
 */
#ifndef PAD
#define PAD 200
#endif
#ifndef LEAF
#define LEAF leaf
#endif
#ifndef LINKAGE
#define LINKAGE __attribute__((visibility("protected")))
#endif
#define FRAME __attribute__((noinline, used))

LINKAGE FRAME void LEAF(long turns)
{
	/* Many instructions, so that each would be a row of its own. */
	while (turns--)
		__asm__ volatile(".rept 64\nnop\n.endr");
}

LINKAGE FRAME void middle(long turns)
{
	volatile char pad[PAD];

	pad[0] = 1;
	LEAF(turns);
	pad[1] = pad[0];
}

/* Runs until @is_done, @depth calls below itself. */
__attribute__((visibility("protected"))) FRAME void outer(int (*is_done)(void), int depth)
{
	volatile char pad[1000];

	pad[0] = 1;
	if (depth)
		outer(is_done, depth - 1);
	while (!depth && !is_done())
		middle(30000);
	pad[1] = pad[0];
}
