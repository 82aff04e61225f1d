from ..case import NOBODY, Case, at

CASES = [
    Case("segment-too-large", "EINVAL", "ipcmk --shmem 1M",
         at("ipc/shm.c", "newseg", "size > ns->shm_ctlmax"),
         setup="set_sysctl kernel/shmmax 4096"),
    Case("queue-of-another-user", "EPERM", f"{NOBODY} ipcrm --queue-id $queue",
         at("ipc/util.c", "ipcctl_obtain_check", "if (uid_eq(euid, ipcp->cuid) ... CAP_SYS_ADMIN))"),
         setup='made=$(ipcmk --queue); queue=${made##* }; defer "ipcrm --queue-id $queue"'),
    Case("message-too-long", "EMSGSIZE", "fails message-too-long",
         at("ipc/mqueue.c", "do_mq_timedsend", "msg_len > info->attr.mq_msgsize")),
    Case("broken-pipe", "EPIPE", "env --ignore-signal=PIPE sh -c 'yes >&7'",
         at("fs/pipe.c", "pipe_write|anon_pipe_write", "if (!pipe->readers)"),
         setup="mkfifo pipe; exec 6<>pipe 7>pipe 6<&-"),
]
