# Completion of whilst for fish.

set -l seen __fish_seen_subcommand_from
set -l top "not $seen run jobs conversations trust acp mcp undo doctor setup demo"
set -l model "not $seen jobs conversations trust undo demo"
set -l agent "$model setup"
set -l run "$seen run; and not $seen jobs"
set -l jobs "$seen jobs; and not $seen list show logs wait cancel prune run"
set -l conversations "$seen conversations; and not $seen list show"

complete -c whilst -f
complete -c whilst -s h -l help -d 'Print the usage'
complete -c whilst -n $top -l version -d 'Print the version'
complete -c whilst -n "not $seen setup demo" -s C -xa '(__fish_complete_directories)' -d 'The workspace'

complete -c whilst -n $top -a run -d 'Do one task'
complete -c whilst -n $top -a jobs -d 'See and control jobs'
complete -c whilst -n $top -a conversations -d 'List conversations, or show one'
complete -c whilst -n $top -a trust -d 'Trust the hooks and allow rules of the workspace'
complete -c whilst -n $top -a setup -d 'Choose a provider and a model, try them and save them'
complete -c whilst -n $top -a doctor -d 'Say which settings, instructions, skills and rules are in force'
complete -c whilst -n $top -a undo -d 'Take back the changes that the last turn made to files'
complete -c whilst -n $top -s p -l print -d 'Do one task and exit'
complete -c whilst -n $top -a mcp -d 'Serve shell and the job tools to another agent'
complete -c whilst -n $top -a acp -d 'Be the agent of an editor'
complete -c whilst -n $top -a demo -d 'Watch a scripted model drive real jobs'
complete -c whilst -n $jobs -a list -d 'List the jobs'
complete -c whilst -n $jobs -a show -d 'Show one job and its result'
complete -c whilst -n $jobs -a logs -d 'Print the output of a job'
complete -c whilst -n $jobs -a wait -d 'Wait for a job'
complete -c whilst -n $jobs -a cancel -d 'Stop a job'
complete -c whilst -n $jobs -a prune -d 'Remove old logs'
complete -c whilst -n $jobs -a run -d 'Queue a command as a job'
complete -c whilst -n $conversations -a list -d 'List the conversations'
complete -c whilst -n $conversations -a show -d 'Print one conversation'

complete -c whilst -n $agent -s c -l continue -d 'Go on with the newest conversation'
complete -c whilst -n $agent -l conversation -x -d 'Go on with the conversation of this id'
complete -c whilst -n $agent -l detach -d 'Leave the jobs running on exit'
complete -c whilst -n $agent -s y -l yes -d 'Allow every call that would ask'
complete -c whilst -n $agent -l allow -x -d 'Allow without asking'
complete -c whilst -n $agent -l ask -x -d 'Ask first'
complete -c whilst -n $agent -l deny -x -d 'Refuse'
complete -c whilst -n $model -l api -xa 'chat anthropic responses' -d 'The format of the API'
complete -c whilst -n $model -l base-url -x -d 'The address of the API'
complete -c whilst -n $model -l model -x -d 'The model'
complete -c whilst -n $agent -l fallback-model -x -d 'The model that takes over after overloads'
complete -c whilst -n $agent -l settings -rF -d 'One more settings file'
complete -c whilst -n $agent -l max-retries -x -d 'Retries of one model request'
complete -c whilst -n $agent -l idle-timeout -x -d 'How long a request may make no progress'
complete -c whilst -n $agent -l context-tokens -x -d 'The window that compaction keeps within'
complete -c whilst -n $agent -l max-jobs -x -d 'Jobs running at once'
complete -c whilst -n $agent -l job-timeout -x -d 'The default deadline of a job'
complete -c whilst -n $agent -l promote-after -x -d 'When a slow command becomes a job'
complete -c whilst -n $agent -l stall-after -x -d 'When a stalled job is reported'
complete -c whilst -n $agent -l max-log-bytes -x -d 'Most output kept for one command'
complete -c whilst -n $agent -l add-dir -xa '(__fish_complete_directories)' -d 'One more folder for the file tools'
complete -c whilst -n $agent -l effort -xa 'low medium high' -d 'How hard the model reasons'
complete -c whilst -n $agent -l cache-lifetime -xa 'auto 5m 1h' -d 'How long Claude keeps the prompt cached'
complete -c whilst -n $agent -l progress-timeout -x -d 'How long a reply may bring only keep-alives'
complete -c whilst -n $agent -l max-queued -x -d 'Jobs waiting for their turn'
complete -c whilst -n $agent -l mode -xa 'plan ask auto' -d 'Look only, ask first, or work unasked in a sandbox'
complete -c whilst -n $agent -l max-turns -x -d 'Model requests for one prompt'
complete -c whilst -n $agent -l event-format -xa 'json xml' -d 'How the model is told of events'
complete -c whilst -n $run -l output-format -xa 'text jsonl' -d 'What stdout carries'
complete -c whilst -n $top -l output-format -xa 'text jsonl' -d 'What stdout carries'
complete -c whilst -n $run -l input-format -xa 'text jsonl' -d 'What stdin carries'
complete -c whilst -n $top -l input-format -xa 'text jsonl' -d 'What stdin carries'
complete -c whilst -n "$seen undo" -s y -l yes -d 'Do not ask first'

complete -c whilst -n "$seen jobs conversations; and not $seen logs" -l json -d 'Print JSON'
complete -c whilst -n "$seen logs" -s f -l follow -d 'Go on until the job ends'
complete -c whilst -n "$seen prune" -l older-than -x -d 'Remove logs of this age'
complete -c whilst -n "$seen prune" -l max-bytes -x -d 'Remove the oldest until the rest fit'
complete -c whilst -n "$seen prune" -l all -d 'Remove records too'

set -l job_run "$seen jobs; and $seen run"
complete -c whilst -n $job_run -l on -x -d 'The executor to run it on'
complete -c whilst -n $job_run -l name -x -d 'A name to call the job by'
complete -c whilst -n $job_run -l after -x -d 'Start once this job has completed'
complete -c whilst -n $job_run -l timeout -x -d 'The deadline of the job'
complete -c whilst -n $job_run -l max-jobs -x -d 'Jobs running at once'
complete -c whilst -n $job_run -l max-queued -x -d 'Jobs waiting for their turn'
complete -c whilst -n $job_run -l settings -rF -d 'One more settings file'
