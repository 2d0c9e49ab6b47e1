// SPDX-License-Identifier: MIT
/* spin MS [undumpable]: spends that CPU time; for 0, a twentieth of a CPU until it is killed. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/programs/burn.h"

FRAME void spin_openly(long ms)
{
	burn(ms * 1000);
}

FRAME void spin_privately(long ms)
{
	burn(ms * 1000);
}

int main(int argc, char **argv)
{
	long ms = strtol(argv[1], NULL, 10);

	if (argc > 2)
		prctl(PR_SET_DUMPABLE, 0);
	do
		(argc > 2 ? spin_privately : spin_openly)(ms ?: 2);
	while (!ms && !usleep(38000));
	return 0;
}
