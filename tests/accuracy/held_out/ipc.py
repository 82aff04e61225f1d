from ..case import Case, at

CASES = [
    Case("too-many-semaphores", "EINVAL", "ipcmk --semaphore 300",
         at("ipc/sem.c", "ksys_semget", "nsems > ns->sc_semmsl"),
         setup="set_sysctl kernel/sem '250 32000 32 128'"),
    Case("segment-is-gone", "EINVAL", "ipcrm --shmem-id $segment",
         at("ipc/util.c", "ipc_obtain_object_idr", "if (!out)"),
         setup="made=$(ipcmk --shmem 4096); segment=${made##* }; ipcrm --shmem-id $segment"),
    Case("fifo-without-reader", "ENXIO", "dd if=/dev/zero of=pipe oflag=nonblock count=1 status=none",
         at("fs/pipe.c", "fifo_open", "(filp->f_flags & O_NONBLOCK) && !pipe->readers"),
         setup="mkfifo pipe"),
]
