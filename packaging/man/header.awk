# A page of section 3, from a public header: each run of declarations, then the comment above it.
# With `names` set, it prints only the functions and macros that the page describes.

function add(text) {
	body = body text "\n"
}

function untab(line,    at) {
	while ((at = index(line, "\t")))
		line = substr(line, 1, at - 1) substr("        ", (at - 1) % 8 + 1) substr(line, at + 1)
	return line
}

# A comment's paragraphs, each after the request @start. Lines that start with a tab are examples.
function add_comment(start,    lines, count, i, line, fresh, example) {
	count = split(comment, lines, "\n")
	for (i = fresh = 1; i < count; i++) {
		line = lines[i]
		if (example && line !~ /^\t/ && line != "")
			example = add(".EE")
		if (line != "" && fresh && !example)
			add(line ~ /^\t/ ? ".IP" : start)
		if (line ~ /^\t/ && !example) {
			add(".EX")
			example = 1
		}
		fresh = line == ""
		while (!example && match(line, /@[a-z_]+/))
			line = substr(line, 1, RSTART - 1) "`" substr(line, RSTART + 1, RLENGTH - 1) "`" \
			       substr(line, RSTART + RLENGTH)
		if (example)
			add(plain(untab(substr(line, 2))))
		else if (!fresh)
			add(prose(line))
	}
	if (example)
		add(".EE")
}

function end_run() {
	if (code != "")
		add(".PP\n.EX\n" code ".EE")
	else if (body != "" && match(comment, /^[A-Za-z']+( [a-z]+)?(\.[ \n]|\n)/))
		comment = take_heading(RLENGTH)
	add_comment(code == "" ? ".PP" : ".IP")
	code = comment = ""
}

function take_heading(length_,    heading) {
	heading = substr(comment, 1, length_)
	sub(/[. \n]+$/, "", heading)
	add(".SS " plain(heading))
	return substr(comment, length_ + 1)
}

function other_pages(    list, count, i, text) {
	count = split(pages, list, " ")
	for (i = 1; i <= count; i++)
		if (list[i] != page)
			text = text ",\n" bold(list[i]) "(3)"
	return text
}

function add_code(line) {
	# The lines that go on with a declaration were aligned with it.
	if (sub(/^RINGTRACE_API_ /, "", line))
		shift = length("RINGTRACE_API_ ")
	else if (line ~ /^\t/)
		line = substr(untab(line), shift + 1)
	else
		shift = 0
	if (line !~ /^(typedef| )/ && match(line, /(ringtrace|RINGTRACE)_[A-Za-z0-9_]+\(/))
		described = described ", " substr(line, RSTART, RLENGTH - 1)
	gsub(/@/, "", line)
	code = code plain(untab(line)) "\n"
}

/What the macros? expands? to/ { exit }
/SPDX/ { next }
continued { continued = /\\$/; next }
/^#(if|ifdef|ifndef) / && !/RINGTRACE_[A-Z]*_?H$/ { conditional = 1 }
conditional { conditional = !/^#endif/; next }
/^#/ && !/^#define [A-Za-z0-9_]+[ (]/ { next }

/^\/\*/ {
	end_run()
	in_comment = 1
}

in_comment {
	in_comment = !sub(/ ?\*\/$/, "")
	opening = $0 == "/*"
	sub(/^(\/| )\* ?/, "")
	if (!opening && (in_comment || $0 != ""))
		comment = comment $0 "\n"
	if (!in_comment && body == "") {
		summary = comment
		end_run()
	}
	next
}

/^#define [A-Za-z0-9_]+\(/ {
	continued = /\\$/
	$0 = substr($0, 1, index($0, ")"))
}

$0 == "" { end_run() }
$0 != "" { add_code($0) }

END {
	end_run()
	if (names) {
		gsub(/,/, "", described)
		print described
		exit
	}
	page = FILENAME
	gsub(/.*\/|\.h$/, "", page)
	library = page == "ringtrace_reader" ? page : "ringtrace"
	sub(/\.[ \n].*/, "", summary)
	gsub(/^ringtrace: |`/, "", summary)
	gsub(/\n/, " ", summary)
	begin_page(page, 3, page described, tolower(substr(summary, 1, 1)) substr(summary, 2))
	print ".SH SYNOPSIS\n" bold("#include <" library ".h>") "\n.PP"
	sub(/_/, "-", library)
	print "Compile and link with " bold("pkg-config --cflags --libs " library) "."
	printf ".SH DESCRIPTION\n%s", body
	end_page("\\fBringtrace\\fR(1), \\fBringtrace\\fR(7)" other_pages())
}
