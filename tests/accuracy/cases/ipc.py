from ..case import Case, at

CASES = [
    Case("segment-too-large", "EINVAL", "ipcmk --shmem 1M",
         at("ipc/shm.c", "newseg", "size > ns->shm_ctlmax"),
         setup="set_sysctl kernel/shmmax 4096"),
]
