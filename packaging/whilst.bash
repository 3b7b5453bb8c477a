# Completion of whilst for bash. It does not need the bash-completion package.

_whilst() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local agent='-C -c --continue --conversation --detach -y --yes --api --base-url --model --fallback-model --settings
        --max-retries --idle-timeout --context-tokens --max-jobs --job-timeout --promote-after --stall-after
        --max-log-bytes --max-turns --event-format --allow --ask --deny --add-dir --mode --max-queued
        --progress-timeout --cache-lifetime --effort'
    local command='' word options='' words=''
    COMPREPLY=()

    # Bash splits --api=chat into three words.
    if [[ $current == = ]]; then
        current=''
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi

    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        case $command/$word in
        /run | /jobs | /conversations | /trust | /acp | /mcp | /undo | /doctor | /setup | /demo) command=$word ;;
        jobs/list | jobs/show | jobs/logs | jobs/wait | jobs/cancel | jobs/prune | jobs/run) command+=/$word ;;
        conversations/list | conversations/show) command+=/$word ;;
        esac
    done

    case $command in
    '') options="$agent -p --print --output-format --input-format --version" words='run jobs conversations trust acp mcp undo doctor setup demo' ;;
    run) options="$agent --output-format --input-format" ;;
    setup) options='--api --base-url --model' ;;
    doctor | mcp | acp) options=$agent ;;
    undo) options='-C -y --yes --conversation --steps --list' ;;
    trust) options='-C' ;;
    jobs) options='-C --json' words='list show logs wait cancel prune run' ;;
    jobs/run) options='-C --json --name --on --after --timeout --max-jobs --max-queued --settings' ;;
    jobs/logs) options='-C -f --follow' ;;
    jobs/prune) options='-C --json --older-than --max-bytes --all' ;;
    conversations) options='-C --json' words='list show' ;;
    jobs/* | conversations/*) options='-C --json' ;;
    esac
    if [[ $current == -* ]]; then words="$options -h --help"; fi

    case $previous in
    -C | --add-dir | --settings)
        local kind=file
        if [[ $previous != --settings ]]; then kind=directory; fi
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -A "$kind" -- "$current")
        return
        ;;
    --api) words='chat anthropic responses' ;;
    --effort) words='low medium high' ;;
    --cache-lifetime) words='auto 5m 1h' ;;
    --mode) words='plan ask auto' ;;
    --event-format) words='json xml' ;;
    --output-format | --input-format) words='text jsonl' ;;
    --allow | --ask | --deny | --name | --on | --after | --timeout | --older-than | --steps) return ;;
    --conversation | --base-url | --*model | --max-* | --*-timeout | --*-after | --context-tokens) return ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _whilst whilst
