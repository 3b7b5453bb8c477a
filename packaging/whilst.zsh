#compdef whilst

local curcontext=$curcontext state state_descr line
local -A opt_args
local -a help=('(- *)'{-h,--help}'[Print the usage]')
local -a common=($help '-C+[The workspace]:folder:_files -/')
local json='--json[Print JSON]'
local -a model_options=(
    '--api=[The format of the API]:format:(chat anthropic responses)'
    '--base-url=[The address of the API]:URL: '
    '--model=[The model]:name: '
)
local -a agent_options=(
    {-c,--continue}'[Go on with the newest conversation]'
    '--conversation=[Go on with the conversation of this id]:id: '
    '--detach[Leave the jobs running on exit]'
    {-y,--yes}'[Allow every call that would ask]'
    '*--allow=[Allow without asking]:rule: '
    '*--ask=[Ask first]:rule: '
    '*--deny=[Refuse]:rule: '
    $model_options
    '--fallback-model=[The model that takes over after overloads]:name: '
    '--settings=[One more settings file]:file:_files'
    '--max-retries=[Retries of one model request]:number: '
    '--idle-timeout=[How long a request may make no progress]:seconds: '
    '--context-tokens=[The window that compaction keeps within]:number: '
    '--max-jobs=[Jobs running at once]:number: '
    '--job-timeout=[The default deadline of a job]:seconds: '
    '--promote-after=[When a slow command becomes a job]:seconds: '
    '--stall-after=[When a stalled job is reported]:seconds: '
    '--max-log-bytes=[Most output kept for one command]:number: '
    '*--add-dir=[One more folder for the file tools]:folder:_files -/'
    '--effort=[How hard the model reasons]:level:(low medium high)'
    '--cache-lifetime=[How long Claude keeps the prompt cached]:time:(auto 5m 1h)'
    '--progress-timeout=[How long a reply may bring only keep-alives]:seconds: '
    '--max-queued=[Jobs waiting for their turn]:n: '
    '--mode=[Look only, ask first, or work unasked in a sandbox]:mode:(plan ask auto)'
    '--max-turns=[Model requests for one prompt]:number: '
    '--event-format=[How the model is told of events]:format:(json xml)'
)
local -a top_commands=(
    'run:Do one task'
    'jobs:See and control jobs'
    'conversations:List conversations, or show one'
    'trust:Trust the hooks and allow rules of the workspace'
    'setup:Choose a provider and a model, try them and save them'
    'doctor:Say which settings, instructions, skills and rules are in force'
    'undo:Take back the changes that the last turn made to files'
    'mcp:Serve shell and the job tools to another agent'
    'acp:Be the agent of an editor'
    'demo:Watch a scripted model drive real jobs'
)
local -a jobs_commands=(
    'list:List the jobs'
    'show:Show one job and its result'
    'logs:Print the output of a job'
    'wait:Wait for a job'
    'cancel:Stop a job'
    'prune:Remove old logs'
    'run:Queue a command as a job'
)
local -a conversations_commands=(
    'list:List the conversations'
    'show:Print one conversation'
)

local -a formats=(
    '--output-format=[What stdout carries]:format:(text jsonl)'
    '--input-format=[What stdin carries]:format:(text jsonl)'
)

_arguments -C $common $agent_options $formats {-p,--print}'[Do one task and exit]' '(- *)--version[Print the version]' \
    '1: :{_describe command top_commands}' '*:: :->command' && return
[[ $state == command ]] || return

case $line[1] in
run)
    _arguments $common $agent_options $formats '1:prompt: '
    ;;
doctor | mcp | acp) _arguments $common $agent_options ;;
setup) _arguments $help $model_options ;;
undo)
    _arguments $common {-y,--yes}'[Do not ask first]' '--list[Show the steps, and change nothing]' \
        '--conversation=[Undo the steps of the conversation of this id]:id: ' \
        '--steps=[Take back the last so many steps]:count: '
    ;;
trust) _arguments $common ;;
demo) _arguments $help ;;
jobs | conversations)
    local group=$line[1]
    state=
    _arguments -C $common $json "1: :{_describe command ${group}_commands}" '*:: :->view' && return
    [[ $state == view ]] || return
    case $line[1] in
    list) _arguments $common $json ;;
    logs) _arguments $common {-f,--follow}'[Go on until the job ends]' '1:id: ' ;;
    run)
        _arguments $common $json '--name=[A name to call the job by]:name: ' \
            '--on=[The executor to run it on]:name: ' \
            '*--after=[Start once this job has completed]:id: ' '--timeout=[The deadline of the job]:seconds: ' \
            '--max-jobs=[Jobs running at once]:number: ' '--max-queued=[Jobs waiting for their turn]:number: ' \
            '--settings=[One more settings file]:file:_files' '*::command:_normal'
        ;;
    prune)
        _arguments $common $json \
            '--older-than=[Remove logs of this age]:age: ' \
            '--max-bytes=[Remove the oldest until the rest fit]:number: ' \
            '--all[Remove records too]'
        ;;
    *) _arguments $common $json '1:id: ' ;;
    esac
    ;;
esac
