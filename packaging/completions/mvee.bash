# Takes commands and options from mvee's own help, so it cannot fall behind.
_mvee() {
    local word=${COMP_WORDS[COMP_CWORD]} index words=
    for ((index = 1; index < COMP_CWORD; index++)); do
        [[ ${COMP_WORDS[index]} == -- ]] || continue
        ((index + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return 0
    done
    if ((COMP_CWORD == 1)); then
        words=$("$1" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')
    elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == --on-alarm ]]; then
        words="stop restart"
    elif [[ $word == -* ]]; then
        words=$("$1" "${COMP_WORDS[1]}" --help 2>&1 | grep -o -- '--[a-z][a-z-]*')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _mvee mvee
