# shellcheck shell=bash
# Completion of pmcprof and pmcstat for bash. Commands, flags and choices are read from --help.

# Prints "SHORT;LONG;VALUE;HELP" for each flag in the --help of the given command.
_pmcprof_flags() {
	"$@" --help 2>/dev/null |
		sed -E '/^ +-[^ ]+( [^ ]+){0,2}$/ { N; s/\n/ /; }' |
		sed -nE -e 's/^ +((-.), )?(--[a-z-]+)( ([^ ]+))?  +(.*)/\2;\3;\5;\6/p' \
			-e 's/^  (-[A-Za-z]) ([^ ]*) +(.*)/\1;;\2;\3/p'
}

_pmcprof_words() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current")
}

_pmcprof_paths() {
	compopt -o filenames
	mapfile -t COMPREPLY < <(compgen "$1" -- "$current")
}

# Completes a flag's value, given its name and the flag's help.
_pmcprof_value() {
	local help list='^[a-z]+(, [a-z]+)* or [a-z]+($|[;:])' word choices=()

	case $1 in
	*DIR* | ROOT) _pmcprof_paths -d ;;
	*FILE* | PATH | PIPE | SINK | SOURCE) _pmcprof_paths -f ;;
	PID* | TID*) _pmcprof_words "$(cd /proc && echo [0-9]*)" ;;
	*HOST) mapfile -t COMPREPLY < <(compgen -A hostname -- "$current") ;;
	EVENT*)
		_pmcprof_words "$("${COMP_WORDS[0]%pmc*}pmcprof" list 2>/dev/null |
			sed -nE 's/^  ([[:alnum:]_.-]+)( .*)?$/\1/p')"
		;;
	*)
		# shellcheck disable=SC2001 # a pattern of bash cannot stop at the first bracket
		help=$(sed 's/ ([^)]*)//g' <<<"$2")
		[[ $help =~ $list ]] && help=${BASH_REMATCH[0]/ or / } || help=
		read -ra choices <<<"${1//|/ } ${help//[,;:]/ }"
		for word in "${choices[@]}"; do
			[[ $word == [[:lower:]]* && $word == "$current"* ]] && COMPREPLY+=("$word")
		done
		;;
	esac
}

# The command to be measured starts at the word with this index.
_pmcprof_command() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif ((COMP_CWORD == $1)); then
		_pmcprof_paths -c
	else
		_pmcprof_paths -f
	fi
}

# Completes the arguments of the given command, which is one word or two.
_pmcprof_arguments() {
	local -A values helps
	local short long value help flag place word runs_command='' awaited=''

	while IFS=';' read -r short long value help; do
		for flag in $short $long; do
			values[$flag]=$value
			helps[$flag]=$help
		done
	done < <(_pmcprof_flags "$@")
	# Where there is a SOURCE too, only -- starts a command.
	word=$("$@" --help 2>/dev/null | grep '^usage:')
	[[ $word =~ TARGET|COMMAND && $word != *SOURCE* ]] && runs_command=yes

	for ((place = $#; place < COMP_CWORD; place++)); do
		word=${COMP_WORDS[place]}
		if [[ $word == [=:] ]]; then
			awaited=${COMP_WORDS[place - 1]:-=}
		elif [[ $word == -- ]]; then
			_pmcprof_command $((place + 1))
			return
		elif [[ $word == -* ]]; then
			[[ ${values[$word]-} == [^[]* ]] && awaited=$word || awaited=
		elif [[ -z $awaited && -n $runs_command ]]; then
			_pmcprof_command "$place"
			return
		else
			awaited=
		fi
	done

	if [[ -n $awaited ]]; then
		[[ $current == = ]] && current=
		_pmcprof_value "${values[$awaited]-}" "${helps[$awaited]-}"
	elif [[ $current == -* ]]; then
		_pmcprof_words "${!values[*]}"
	elif [[ -n $runs_command ]]; then
		_pmcprof_command "$COMP_CWORD"
	else
		_pmcprof_paths -f
	fi
}

_pmcprof() {
	local program=${1/#\~/$HOME} current=${COMP_WORDS[COMP_CWORD]}

	COMPREPLY=()
	if [[ ${program##*/} == pmcstat ]]; then
		_pmcprof_arguments "$program"
	elif ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
		_pmcprof_words "--help --version $("$program" --help 2>/dev/null |
			sed -nE '/^commands:/,/^$/ s/^  ([a-z]+) .*/\1/p')"
	else
		_pmcprof_arguments "$program" "${COMP_WORDS[1]}"
	fi
}

complete -F _pmcprof pmcprof pmcstat
