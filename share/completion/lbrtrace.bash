# shellcheck shell=bash
# Completion for lbrtrace, on top of bash-completion. The program gives the answers: see src/cli/completion.h.

_lbrtrace() {
    # shellcheck disable=SC2034 # _init_completion sets all four
    local cur prev words cword kind head lines index
    _init_completion -n =: || return
    words=("${words[@]//[\'\"\\]/}")
    cur=${cur//[\'\"\\]/}
    # From a pipe, mapfile would read a byte at a time.
    mapfile -t lines <<<"$("${words[0]/#\~/$HOME}" __complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)"
    IFS=$'\t' read -r kind head <<<"${lines[0]-}"

    case $kind in
    command)
        for index in "${!COMP_WORDS[@]}"; do [[ ${COMP_WORDS[index]} != -- ]] || break; done
        _command_offset $((index + 1))
        return
        ;;
    files | folders)
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen "$([[ $kind == files ]] && echo -f || echo -d)" -- "${cur:${#head}}")
        ;;
    words)
        lines=("${lines[@]:1}")
        COMPREPLY=("${lines[@]%%$'\t'*}")
        [[ ${COMPREPLY[0]-} != *[:/] ]] || compopt -o nospace
        ;;
    esac
    # Readline replaces only $2, which starts after a colon or an equals sign but not after a comma.
    head=${head:${#cur}-${#2}}
    COMPREPLY=("${COMPREPLY[@]/#/"$head"}")
} && complete -F _lbrtrace lbrtrace
