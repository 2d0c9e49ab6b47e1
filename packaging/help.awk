# Reads the help of `tool` and of each of its commands. The including program has read_help() call:
#
#	on_command(name, summary)		for each command, from the first help
#	on_help(name)				as each help begins; the first has the name ""
#	on_usage(line), on_text(line)
#	on_option(letter, flag, argument, text)
#	on_choice(word, text)			for each value that the last option lists
#
# All arguments are strings.

function read_option(line,    letter, flag, argument) {
	letter = line ~ /^  -[^-]/ ? substr(line, 3, 2) : ""
	match(line, /--[a-z0-9-]+/)
	flag = substr(line, RSTART, RLENGTH)
	line = substr(line, RSTART + RLENGTH)
	argument = match(line, /^ [A-Z][^ ]*/) ? substr(line, 2, RLENGTH - 1) : ""
	sub(/^( [A-Z][^ ]*)? */, "", line)
	if (line ~ /^[a-z]+ \(the default\):/) {
		on_option(letter, flag, argument, "one of:")
		read_choice(line)
	} else {
		on_option(letter, flag, argument, line)
	}
}

function read_choice(line,    word) {
	match(line, /[a-z0-9-]+/)
	word = substr(line, RSTART, RLENGTH)
	line = substr(line, RSTART + RLENGTH)
	sub(/^:? */, "", line)
	on_choice(word, line)
}

function read_one(name,    command, line, summary) {
	command = tool " " name " --help"
	on_help(name)
	while ((command | getline line) > 0) {
		if (sub(/^(Usage:|      ) ringtrace/, "ringtrace", line)) {
			on_usage(line)
		} else if (line ~ /^  (-.,|   )? ?--[a-z]/) {
			read_option(line)
		} else if (line ~ /^    +[a-z0-9-]+(:|  )/) {
			read_choice(line)
		} else if (name == "" && line !~ /^  ringtrace/ && match(line, /^  [a-z]+ /)) {
			commands[++command_count] = substr(line, 3, RLENGTH - 3)
			summary = substr(line, RLENGTH)
			sub(/^ +/, "", summary)
			on_command(commands[command_count], summary)
		} else {
			on_text(line)
		}
	}
	if (close(command)) {
		print "cannot run " tool "; in a cross build, set HELP_FROM to a native one" >"/dev/stderr"
		exit 1
	}
}

function read_help(    i) {
	read_one("")
	for (i = 1; i <= command_count; i++)
		read_one(commands[i])
}
