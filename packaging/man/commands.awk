# ringtrace(1), from the help. `mode` is what the last line of the page was.

function enter(next_mode, request) {
	if (mode == "example" && next_mode != mode)
		print ".EE"
	if (next_mode != mode || next_mode == "item")
		printf "%s", request
	mode = next_mode
}

function item(tag, text) {
	enter("item", ".TP\n")
	print tag "\n" prose(text)
}

function on_command(name, summary) {
	item(bold(name), summary)
}

function on_help(name) {
	enter("")
	print name == "" ? ".SH SYNOPSIS" : (current == "" ? ".SH COMMANDS\n" : "") ".SS " name
	current = name
}

function on_usage(line) {
	print bold(line) "\n.br"
	enter("")
	if (current == "")
		print ".SH DESCRIPTION"
}

function on_text(line) {
	if (line == "") {
		enter("")
	} else if (mode == "item" && sub(/^ +/, "", line)) {
		print prose(line)
	} else if (line ~ /^ /) {
		enter("example", ".IP\n.EX\n")
		print plain(substr(line, 3))
	} else {
		enter("text", ".PP\n")
		print prose(line)
	}
}

function on_option(letter, flag, argument, text) {
	item((letter == "" ? "" : bold(letter) ", ") bold(flag) \
	     (argument == "" ? "" : " \\fI" argument "\\fR"), text)
}

function on_choice(word, text) {
	sub(/  +/, ": ", text)
	print ".RS\n.TP 12\n" bold(word) "\n" prose(text) "\n.RE"
}

BEGIN {
	begin_page("ringtrace", 1, "ringtrace", "trace and profile native Linux programs")
	read_help()
	enter("")
	print ".SH EXIT STATUS\n0 is success, 1 a failure, and 2 a wrong call."
	print ".SH ENVIRONMENT\nSee \\fBringtrace\\fR(7)."
	end_page("\\fBringtrace\\fR(3), \\fBringtrace\\fR(7)")
}
