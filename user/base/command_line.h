/* SPDX-License-Identifier: MIT */
/*
 * Arguments hold passwords, so what leaves the machine keeps only the program and its script:
 * "python3 app.py", "dotnet App.dll", "java -jar x.jar". Where an unknown option makes it
 * uncertain which word is the script, only the program is kept.
 */
#pragma once

#include "user/base/strview.h"
#include "user/base/system.h"

#define RT_COMMAND_KEPT 3

/* Finds the words to keep of @line, which is quoted as for a shell. Returns how many. */
size_t rt_command_kept(const char *line, struct rt_strview kept[RT_COMMAND_KEPT]);
/* Cuts @line down to those words, in place. */
void rt_command_strip(char *line);

/* Writes @word as a shell would take it, in up to 4 * @length + 3 bytes. Returns its NUL. */
char *rt_command_quote_word(char *to, const char *word, size_t length);
/* The same of arguments that each end in a NUL. From malloc(), or NULL. */
char *rt_command_quote(const char *arguments, size_t size);

/* Reads a cmdline file of /proc, with spaces between its words. Returns the length, or -errno. */
ssize_t rt_command_read(const char *path, char *line, size_t size);

/* This program's name. Its title, which it or its parent may have set, can hold arguments. */
const char *rt_program_name(void);
