from ..case import Case, at

IO_URING = "io_uring/io_uring.c"

CASES = [
    Case("defer-needs-one-issuer", "EINVAL", "fails defer-needs-one-issuer",
         *(at(IO_URING, function, "flags & IORING_SETUP_DEFER_TASKRUN...&& !(...flags & IORING_SETUP_SINGLE_ISSUER))")
           for function in ("io_uring_create", "io_uring_sanitise_params"))),
    Case("write-read-only-file", "EBADF", "fails write-read-only-file",
         at("io_uring/rw.c", "io_rw_init_file", "!(file->f_mode & mode)")),
    Case("closed-descriptor", "EBADF", "fails closed-descriptor",
         at(IO_URING, "io_issue_sqe", "!io_assign_file("),
         at(IO_URING, "io_assign_file", "return !!req->file")),
    Case("unknown-opcode", "EINVAL", "fails unknown-opcode",
         at(IO_URING, "io_init_req", "opcode >= IORING_OP_LAST")),
]
