/* SPDX-License-Identifier: MIT */
/* What the commands share. Results go to standard output, messages to standard error. */
#pragma once

enum {
	CLI_OK = 0,
	CLI_FAILED = 1,
	CLI_WRONG_CALL = 2,
};

/* Each takes its own name as argv[0], and returns the exit status. */
int cli_record(int argc, char **argv);
int cli_info(int argc, char **argv);
int cli_dump(int argc, char **argv);
int cli_report(int argc, char **argv);
int cli_convert(int argc, char **argv);
int cli_doctor(int argc, char **argv);
