#include "host/bpf/object_file.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "sym/elf_image.h"

#define BUILD_ADVICE "build one with 'clang -O2 -g -target bpf -c'"
/* libbpf and the kernel hold three copies of these. */
#define ZEROED_DATA_MAX_MIB 64
/* What libbpf may take in the child. The verifier's share is the kernel's, and does not count. */
#define MEMORY_MAX (UINT64_C(192) << 20)
#define CPU_SECONDS_MAX 15
#define TEXT_MAX 4608

/* What the child leaves in shared memory. */
struct outcome {
	bool has_ended, has_failed;
	int code;
	char message[TEXT_MAX], fix[TEXT_MAX];
};

static struct error *check_file(const char *path)
{
	cleanup(elf_image_close) struct elf_image image = { .fd = -1 };
	uint64_t room = (uint64_t)ZEROED_DATA_MAX_MIB << 20;
	struct error *error;
	GElf_Shdr header;
	GElf_Ehdr file;

	if (access(path, R_OK))
		return error_os(errno, "cannot read %s", path);
	error = elf_image_open(path, &image);
	if (error)
		return error_fix(error, "it is not a BPF object; " BUILD_ADVICE);
	if (!gelf_getehdr(image.elf, &file) || file.e_type != ET_REL || (file.e_machine && file.e_machine != EM_BPF))
		return error_fix(error_new("%s is not a BPF object", path), BUILD_ADVICE);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image.elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOBITS)
			continue;
		if (header.sh_size > room)
			return error_fix(
				error_new("%s claims over %d MiB of global variables", path, ZEROED_DATA_MAX_MIB),
				"if it is not corrupt, move them to a map");
		room -= header.sh_size;
	}
	return NULL;
}

static struct error *open_and_use(const char *path, struct bpf_file_use use, struct bpf_object **opened)
{
	struct bpf_object *object = bpf_object__open_file(path, NULL);
	struct error *error;

	if (!object)
		return error_fix(error_new("%s is not a BPF object that libbpf can read", path),
				 BUILD_ADVICE "; -v shows what libbpf found");
	error = use.run(use.context, path, object);
	if (error)
		bpf_object__close(object);
	else
		*opened = object;
	return error;
}

static void limit_memory(void)
{
	struct rlimit limit;
	cleanup_buffer struct buffer sizes = { 0 };

	error_free(file_read("/proc/self/statm", &sizes));
	if (!sizes.size || getrlimit(RLIMIT_AS, &limit))
		return;
	limit.rlim_cur = MIN(limit.rlim_cur, strtoull(sizes.bytes, NULL, 10) * PAGE_BYTES + MEMORY_MAX);
	setrlimit(RLIMIT_AS, &limit);
}

/* Dying of the signal would leave a core dump, and a line in the kernel's log. */
static void give_up(int signal_number)
{
	(void)signal_number;
	_exit(EXIT_FAILURE);
}

static void confine(void)
{
	static const int fatal[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGVTALRM };
	sigset_t all;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	for (size_t i = 0; i < COUNT_OF(fatal); i++)
		(void)signal(fatal[i], give_up);
	sigfillset(&all);
	sigprocmask(SIG_UNBLOCK, &all, NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_sec = CPU_SECONDS_MAX }, NULL);
	limit_memory();
}

static void rehearse(const char *path, struct bpf_file_use use, struct outcome *outcome)
{
	struct bpf_object *object = NULL;
	struct error *error;

	confine();
	error = open_and_use(path, use, &object);
	bpf_object__close(object);
	if (error) {
		outcome->has_failed = true;
		outcome->code = error->code;
		snprintf(outcome->message, sizeof(outcome->message), "%s", error->message);
		snprintf(outcome->fix, sizeof(outcome->fix), "%s", error->fix ?: "");
	}
	error_free(error);
	outcome->has_ended = true;
}

static struct error *rehearse_in_child(const char *path, struct bpf_file_use use, struct outcome *outcome)
{
	pid_t child = fork();
	struct error *error;

	if (child < 0)
		return error_os(errno, "cannot start a process to try %s", path);
	if (!child) {
		rehearse(path, use, outcome);
		_exit(EXIT_SUCCESS);
	}
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	if (!outcome->has_ended)
		return error_fix(error_new("%s is corrupt: libbpf crashed on it, or ran out of time or memory", path),
				 "build it again");
	if (!outcome->has_failed)
		return NULL;
	error = error_new("%s", outcome->message);
	error->code = outcome->code;
	return *outcome->fix ? error_fix(error, "%s", outcome->fix) : error;
}

struct error *bpf_file_open(const char *path, struct bpf_file_use use, struct bpf_object **object)
{
	struct outcome *outcome =
		mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct error *error;

	if (outcome == MAP_FAILED)
		return error_os(errno, "cannot make room to try %s", path);
	error = check_file(path) ?: rehearse_in_child(path, use, outcome);
	munmap(outcome, sizeof(*outcome));
	return error ?: open_and_use(path, use, object);
}
