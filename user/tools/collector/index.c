// SPDX-License-Identifier: MIT
/* The front page: the programs and their hosts, and a form that leads to /view. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "user/base/vector.h"
#include "user/tools/collector/drawing.h"
#include "user/tools/collector/http.h"

#define MAX_PROGRAMS 500
#define MAX_HOSTS 50 /* of a program */

static const char head[] =
	"<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
	"<meta name=viewport content='width=device-width, initial-scale=1'>\n"
	"<title>ringtrace collector</title>\n<link rel=icon href=data:,>\n<style>\n"
	":root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }\n"
	"body { max-width: 64em; margin: 2em auto; padding: 0 1em }\n"
	"h1 { font-size: 1.3em }\n"
	"form { display: flex; flex-wrap: wrap; gap: .8em; align-items: end }\n"
	"label { display: grid; font-size: .85em }\n"
	"input, select, button { font: inherit; box-sizing: border-box; height: 2em; max-width: 16em }\n"
	"table { width: 100%; border-collapse: collapse; margin-top: 1.5em }\n"
	"th, td { padding: .25em .6em; text-align: right; white-space: nowrap }\n"
	"th:first-child, td:first-child { text-align: left; white-space: normal; overflow-wrap: anywhere }\n"
	".program { border-top: 1px solid #8886; font-weight: 600 }\n"
	".host td:first-child { padding-left: 2em }\n"
	"p, thead { color: color-mix(in srgb, currentColor 70%, transparent) }\n"
	"</style>\n<h1>ringtrace collector</h1>\n";

struct row {
	char *host, *program; /* in one allocation */
	struct rt_holding holding;
};

struct rows {
	struct row *at, *end;
};

/* A sender's name, from its folder's: as text for HTML, or encoded for a URL. */
static void put_name(FILE *out, const char *folder, bool in_url)
{
	char name[NAME_MAX + 1];
	size_t size = MHD_http_unescape(memcpy(name, folder, strlen(folder) + 1));

	for (size_t i = 0; i < size; i++) {
		unsigned char byte = name[i];

		if (isalnum(byte) || (byte && strchr("-._", byte)) || (byte > 0x7f && !in_url))
			fputc(byte, out);
		else
			fprintf(out, in_url ? "%%%02X" : "&#%d;", byte);
	}
}

static void put_link(FILE *out, struct row row, const char *more)
{
	fputs("<a href=\"view?program=", out);
	put_name(out, row.program, true);
	if (row.host) {
		fputs("&amp;host=", out);
		put_name(out, row.host, true);
	}
	fprintf(out, "%s\">", more);
}

/* Without a host, the row is a program's sum. */
static void put_row(FILE *out, struct row row)
{
	char latest[32] = "";
	struct tm utc;

	if (gmtime_r(&row.holding.latest, &utc))
		strftime(latest, sizeof(latest), "%Y-%m-%d %H:%M:%S", &utc);
	fprintf(out, "<tr class=%s><td>", row.host ? "host" : "program");
	put_link(out, row, "");
	put_name(out, row.host ?: row.program, false);
	fprintf(out, "</a><td>%" PRId64 "<td>%.1f<td>%s<td>", row.holding.segments,
		(double)row.holding.bytes / (1 << 20), latest);
	put_link(out, row, "&amp;last=5m");
	fputs("5 minutes</a> · ", out);
	put_link(out, row, "&amp;last=1h");
	fputs("hour</a>\n", out);
}

/* Removes and returns the rows of the first program. */
static struct rows take_program(struct rows *rest)
{
	struct row *first = rest->at;

	while (rest->at < rest->end && !strcmp(rest->at->program, first->program))
		rest->at++;
	return (struct rows){ first, rest->at };
}

static void put_program(FILE *out, struct rows hosts)
{
	struct row sum = { .program = hosts.at->program };

	for (const struct row *row = hosts.at; row < hosts.end; row++)
		rt_holding_add(&sum.holding, row->holding);
	put_row(out, sum);
	for (int left = MAX_HOSTS; left && hosts.at < hosts.end; left--)
		put_row(out, *hosts.at++);
	if (hosts.at < hosts.end)
		fprintf(out, "<tr class=host><td colspan=5>and %td more hosts\n",
			hosts.end - hosts.at);
}

static void put_table(FILE *out, struct rows rest)
{
	fputs("<table>\n<thead><tr><th>Program, and its hosts<th>Finished segments<th>MB"
	      "<th>Latest arrival (UTC)<th>Show the last\n<tbody>\n",
	      out);
	for (int left = MAX_PROGRAMS; left && rest.at < rest.end; left--)
		put_program(out, take_program(&rest));
	if (rest.at < rest.end)
		fputs("<tr class=program><td colspan=5>and more, which the form above has\n", out);
	fputs("</table>\n", out);
}

static void put_form(FILE *out, struct rows rest)
{
	fputs("<form action=view>\n<label>Program <select name=program>", out);
	while (rest.at < rest.end) {
		const char *program = take_program(&rest).at->program;

		fputs("<option value=\"", out);
		put_name(out, program, false);
		fputs("\">", out);
		put_name(out, program, false);
	}
	fputs("</select></label>\n<label>Host <input name=host size=12 placeholder=all></label>\n"
	      "<label>From (UTC) <input name=from type=datetime-local step=1></label>\n"
	      "<label>To (UTC) <input name=to type=datetime-local step=1></label>\n"
	      "<label>Profile <select name=profile>",
	      out);
	for (size_t i = 0; rt_profile_types[i].name; i++)
		fprintf(out, "<option>%s", rt_profile_types[i].name);
	fprintf(out,
		"</select></label>\n<button>Show</button>\n</form>\n"
		"<p>Without times, you get the latest %d minutes of arrivals.</p>\n",
		RT_LATEST_MINUTES);
}

static int by_program_and_host(const void *one, const void *other)
{
	const struct row *a = one, *b = other;

	return strverscmp(a->program, b->program) ?: strverscmp(a->host, b->host);
}

static struct row copy_row(const struct rt_catalog *catalog, uint32_t index)
{
	size_t size;
	const char *key = rt_dict_key(&catalog->rows.dict, index, &size);
	struct row row = { .program = strndup(key, size),
			   .holding = *rt_map_at(&catalog->rows, index) };

	row.host = strsep(&row.program, "/");
	return row;
}

/* From a copy of the catalog, so that intake waits only for the copying. */
void rt_print_index(FILE *out, struct rt_collector *collector)
{
	struct rt_store *store = &collector->store;
	rt_vector(struct row) rows = { 0 };
	uint32_t count;

	pthread_mutex_lock(&store->lock);
	count = store->catalog.rows.dict.count;
	for (uint32_t i = 0; i < count; i++) {
		struct row row = copy_row(&store->catalog, i);

		if (row.host && !rt_push(&rows, row))
			free(row.host);
	}
	pthread_mutex_unlock(&store->lock);
	rt_sort(&rows, by_program_and_host);
	fputs(head, out);
	if (rt_count(&rows) < count) {
		fputs("<p>Memory ran out.</p>\n", out);
	} else if (!count) {
		fputs("<p>Nothing has arrived yet. Give <code>ringtrace record -o</code> this page's address.</p>\n",
		      out);
	} else {
		put_form(out, (struct rows){ rows.items, rows.items + count });
		put_table(out, (struct rows){ rows.items, rows.items + count });
	}
	rt_each(row, &rows)
		free(row->host);
	rt_vector_free(&rows);
}
