# Copies a completion script, with a table from the help in place of @TABLE@. Its rows are
#
#	command|letter|word|takes|text
#
# A row without a command is for the first word, and one without a word for the operands. What a
# word takes is nothing, `any`, `pid`, `file`, `folder`, `program`, or = and a list of values.

BEGIN {
	kinds["PID"] = kinds["PID,..."] = "pid"
	kinds["FILE"] = kinds["PATH"] = kinds["OUT"] = kinds["OLD"] = "file"
	kinds["DIR"] = "folder"
	# The help has these in a sentence.
	values["--on-full"] = "=drop wait"
	values["--sort"] = "=self total"
	values["--unwind"] = "=kernel copy fp"
}

function add(letter, word, takes, text) {
	heads[++rows] = current "|" letter "|" word
	taken[rows] = takes
	texts[rows] = text
}

function on_command(name, summary) {
	add("", name, "", summary)
}

function on_help(name) {
	current = name
	if (name != "")
		add("-h", "--help", "", "show the help")
}

function on_usage(line) {
	if (current != "" && line ~ /\] (COMMAND|FILE)|^ringtrace [a-z]+ FILE/)
		add("", "", line ~ /COMMAND/ ? "program" : "file", "")
}

function on_text(line) {
}

function on_option(letter, flag, argument, text) {
	add(letter, flag, flag in values ? values[flag] : argument in kinds ? kinds[argument] : \
	    argument != "" ? "any" : "", text)
}

function on_choice(word, text) {
	taken[rows] = (taken[rows] == "any" ? "=" : taken[rows] " ") word
}

$0 != "@TABLE@"

$0 == "@TABLE@" {
	read_help()
	for (row = 1; row <= rows; row++)
		print heads[row] "|" taken[row] "|" texts[row]
}
