# shellcheck shell=bash disable=SC2207
# bash completion for ringtrace.

# command|letter|word|takes|text
_ringtrace_table() {
	cat <<'END'
@TABLE@
END
}

_ringtrace_value() {
	case $1 in
	=*) COMPREPLY=($(compgen -W "${1#=}" -- "$cur")) ;;
	file) _filedir ;;
	folder) _filedir -d ;;
	pid) _pids ;;
	esac
}

_ringtrace() {
	local cur prev words cword split
	local command='' offered='' operands='' owner letter word takes i
	local -A takes_of

	_init_completion -s -n : || return
	((cword == 1)) || command=${words[1],,}
	while IFS='|' read -r owner letter word takes _; do
		[[ $owner == "$command" ]] || continue
		[[ $word ]] || operands=$takes
		offered+=" $word"
		takes_of[.$word]=$takes takes_of[.$letter]=$takes
	done < <(_ringtrace_table)

	for ((i = 2; i <= cword; i++)); do
		if [[ $operands == program && (${words[i]} != -* || ${words[i - 1]} == --) ]]; then
			COMP_WORDS=("${words[@]}") COMP_CWORD=$cword
			_command_offset "$i"
			return
		fi
		[[ ${words[i]} != -* || ! ${takes_of[.${words[i]}]-} ]] || ((i++))
	done

	if [[ $prev == -* && ${takes_of[.$prev]-} || $split == true ]]; then
		_ringtrace_value "${takes_of[.$prev]-}"
	elif [[ $cur == -* || $command && ! $operands ]]; then
		_ringtrace_value "=$offered"
	else
		_ringtrace_value "${operands:-=${offered// -*/}}"
	fi
} && complete -F _ringtrace ringtrace
