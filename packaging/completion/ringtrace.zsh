#compdef ringtrace

# _pids knows only this terminal's.
_ringtrace_pid() {
	local pid
	local -a processes

	for pid in /proc/<->(:t); do
		processes+=("$pid:$(</proc/$pid/comm)")
	done 2>/dev/null
	_describe process processes
}

local command owner letter word takes text value
local -a subcommands specs
local -A actions=(any ' ' file _files folder '_files -/' pid _ringtrace_pid)

if ((CURRENT > 2)); then
	command=${words[2]:l}
	shift words
	((CURRENT--))
fi

while IFS='|' read -r owner letter word takes text; do
	[[ $owner == $command ]] || continue
	case $takes in
	'') value= ;;
	\=*) value=":value:(${takes#=})" ;;
	*) value=":$takes:$actions[$takes]" ;;
	esac
	if [[ $word == -* ]]; then
		text="[${text//(#m)[][\\]/\\$MATCH}]"
		specs+=("*$word${value:+=}$text$value")
		[[ -z $letter ]] || specs+=("*$letter${value:++}$text$value")
	elif [[ -n $word ]]; then
		subcommands+=("$word:$text")
	elif [[ $takes == program ]]; then
		specs+=('(-)1:program: _command_names -e' '*::arguments:_normal')
	else
		specs+=("*$value")
	fi
done <<'END'
@TABLE@
END

[[ -n $command ]] || specs+=('1:command:{_describe command subcommands}')
_arguments -S : $specs
