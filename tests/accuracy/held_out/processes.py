from ..case import Case, at

CASES = [
    Case("argument-too-long", "E2BIG", """bash -c 'printf -v long %200000s; exec /bin/true "$long"'""",
         at("fs/exec.c", "copy_strings", "if (!valid_arg_len(bprm, len))"),
         at("fs/exec.c", "valid_arg_len", "return len <= MAX_ARG_STRLEN")),
    Case("pin-to-absent-cpu", "EINVAL", "taskset --cpu-list 60 true",
         at("kernel/sched/core.c", "__set_cpus_allowed_ptr_locked", "if (dest_cpu >= nr_cpu_ids)")),
    Case("already-traced", "EPERM", "strace -p $sleeper",
         at("kernel/ptrace.c", "ptrace_attach", "if (task->ptrace)"),
         setup="""sleeper; strace -o /dev/null -p $sleeper & defer "kill $!; wait $!"
                  until grep -q 'TracerPid:.[1-9]' /proc/$sleeper/status; do sleep 0.05; done"""),
]
