# Completion for backtalk. It reads the program's own help, so it is never out of date.

# The name of the value that option $2 takes, from the help text $1; nothing for a flag.
_backtalk_value() {
    sed -nE "/^ +(-., )?$2[ ,]/s/^ +(-., )?--[a-z-]+ ([^ ]+).*/\\2/p" <<<"$1"
}

_backtalk() {
    local program=$1 current=$2 previous=$3 command=${COMP_WORDS[1]} help words='' i
    COMPREPLY=()

    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$current")
            return 0
        fi
    done

    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        words=$("$program" --help | awk '/^  [a-z]/ { print $1 }')
    elif [[ $command == cc || $command == c++ ]]; then
        return 0
    elif help=$("$program" help "$command" 2>/dev/null) && [[ $current == -* ]]; then
        words=$(sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p' <<<"$help")
    elif [[ $previous == -p || $previous == --protocol || $previous == protocols ]]; then
        words=$("$program" protocols 2>/dev/null | awk '{ print $1 }')
    elif [[ $previous =~ ^--?[a-z-]+$ && $(_backtalk_value "$help" "$previous") =~ ^[a-z].*[,|].* ]]; then
        words=${BASH_REMATCH[0]//[,|]/ }
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

# Where nothing matches, names of files do.
complete -o default -F _backtalk backtalk
