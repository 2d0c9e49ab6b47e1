# ringtrace(7), from each table of the reference that has a column "Variable".

BEGIN {
	FS = " *[|] *"
	begin_page("ringtrace", 7, "ringtrace", "environment variables")
	print ".SH DESCRIPTION\nA program that calls \\fBringtrace_init\\fR(3) reads the library's variables."
	print "For \\fBringtrace record\\fR they are the defaults of its flags."
	print "The pages that are named here are in the manual's folder \\fIreference\\fR."
}

# A link becomes its text and the page that it names.
function unlink(text,    link) {
	while (match(text, /\[[^]]*\]\([^)]*\)/)) {
		split(substr(text, RSTART + 1, RLENGTH - 2), link, /\]\(|#/)
		text = substr(text, 1, RSTART - 1) link[1] " (" (link[2] == "" ? page : link[2]) ")" \
		       substr(text, RSTART + RLENGTH)
	}
	return text
}

function print_row(    i) {
	print ".TP\n" prose($variable)
	if ($(NF - 1) != "" && variable != NF - 1)
		print prose(unlink($(NF - 1))) "\n.br"
	for (i = 2; i < NF - 1; i++)
		if (i != variable && $i != "")
			print prose(heads[i] ": " unlink($i)) "\n.br"
}

FNR == 1 {
	title = substr($0, 3)
	page = FILENAME
	sub(/.*\//, "", page)
}

!/^\|/ {
	variable = 0
}

variable && !/^\|-/ {
	print_row()
}

/^(\|.*)?\| Variable \|/ {
	for (column = split($0, heads); heads[column] != "Variable"; column--)
		continue
	variable = column
	if (title != "")
		print ".SS " prose(title " (" page ")")
	title = ""
}

END {
	end_page("\\fBringtrace\\fR(1), \\fBringtrace\\fR(3)")
}
