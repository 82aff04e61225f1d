from ..case import NOBODY, Case, at

IO_URING = "io_uring/io_uring.c"

CASES = [
    Case("rings-disabled", "EPERM", "fails rings-disabled",
         at(IO_URING, "io_uring_allowed", "if (disabled == 2)"),
         at(IO_URING, "sys_io_uring_setup", "if (!io_uring_allowed())"),
         setup="set_sysctl kernel/io_uring_disabled 2"),
    Case("ring-too-large", "EINVAL", "fails ring-too-large",
         *(at(IO_URING, function, "if (entries > IORING_MAX_ENTRIES) { if (!(p->flags & IORING_SETUP_CLAMP))")
           for function in ("io_uring_create", "io_uring_fill_params"))),
    Case("buffers-over-lock-limit", "ENOMEM", f"prlimit --memlock=1048576 {NOBODY} fails buffers-over-lock-limit",
         at("io_uring/rsrc.c", "__io_account_mem", "if (new_pages > page_limit)")),
]
