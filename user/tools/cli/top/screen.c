// SPDX-License-Identifier: MIT
/* The terminal of `top`, through curses. */
#include <curses.h>
#include <locale.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/tools/cli/top/top.h"

static SCREEN *screen;

bool cli_screen_open(void)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return false;
	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, stdin);
	if (screen && !tigetstr("cup")) /* it cannot move its cursor */
		cli_screen_close();
	if (!screen)
		return false;
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	curs_set(0);
	return true;
}

void cli_screen_close(void)
{
	if (!screen)
		return;
	endwin();
	delscreen(screen);
	screen = NULL;
}

int cli_screen_lines(void)
{
	return LINES - 1;
}

/* What a long line spills into the next row is overwritten there. */
static void draw_line(int row, const char *text, size_t length, attr_t style)
{
	move(row, 0);
	clrtobot();
	attrset(style);
	addnstr(text, (int)MIN(length, 4 * (size_t)COLS));
	attrset(A_NORMAL);
}

void cli_screen_draw(const char *text, const char *footer)
{
	bool heading = true;

	for (int row = 0; row < LINES - 1; row++) {
		size_t length = strcspn(text, "\n");

		draw_line(row, text, length, heading ? A_BOLD : A_NORMAL);
		heading = !length;
		text += length + (text[length] == '\n');
	}
	draw_line(LINES - 1, footer, strlen(footer), A_REVERSE);
	refresh();
}

int cli_screen_key(void)
{
	return getch();
}
