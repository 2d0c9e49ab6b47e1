// SPDX-License-Identifier: MIT
/* Runs every suite. CK_RUN_SUITE=name picks one. */
#include <stdlib.h>
#include <string.h>

#include "tests/unit/suite.h"

static SRunner *runner;

TCase *test_case(const char *name)
{
	static const char *current;
	static TCase *tests;

	if (!runner)
		runner = srunner_create(NULL);
	if (!current || strcmp(current, name) != 0) {
		Suite *suite = suite_create(name);

		current = name;
		tests = tcase_create(name);
		tcase_set_timeout(tests, 120);
		suite_add_tcase(suite, tests);
		srunner_add_suite(runner, suite);
	}
	return tests;
}

int main(void)
{
	int failed;

	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner) || !srunner_ntests_run(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
