// Leaves library functions in every way but a return, and prints what it sees. The output is the same in every run.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <execinfo.h>
#include <ftw.h>
#include <link.h>
#include <mutex>
#include <pthread.h>
#include <sched.h>
#include <search.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_SIZE (256 * 1024)

extern "C" {
struct noisy {
	const char *name;
	~noisy() { printf("unwound %s\n", name); }
};

static jmp_buf landing;
static ucontext_t contexts[3];
static int current, pipe_ends[2];
static volatile pid_t reader;

static void sort_with(int (*compare)(const void *, const void *))
{
	int numbers[] = { 3, 1, 2 };

	qsort(numbers, 3, sizeof(*numbers), compare);
	printf("sorted %d %d %d\n", numbers[0], numbers[1], numbers[2]);
}

static int ascending(const void *one, const void *other)
{
	return *(const int *)one - *(const int *)other;
}

__attribute__((noipa)) int thrower(int value)
{
	noisy guard = { "thrower" };

	if (value)
		throw value;
	return 0;
}

__attribute__((noipa)) int catcher(int value)
{
	try {
		return thrower(value) + 1;
	} catch (int thrown) {
		return -thrown;
	}
}

static void expect_throw(void (*work)())
{
	try {
		work();
	} catch (int thrown) {
		printf("caught %d\n", thrown);
	}
}

static void exceptions()
{
	static std::once_flag once;
	static void *tree;
	static const int keys[] = { 1, 2 };

	printf("catcher %d\n", catcher(0));
	printf("catcher %d\n", catcher(5));
	expect_throw([] { sort_with([](const void *, const void *) { return thrower(1); }); });
	expect_throw([] { std::call_once(once, thrower, 2); });
	expect_throw([] { dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return thrower(3); }, nullptr); });
	expect_throw([] { ftw("/dev/null", [](const char *, const struct stat *, int) { return thrower(4); }, 1); });
	tsearch(&keys[0], &tree, ascending);
	expect_throw([] { tsearch(&keys[1], &tree, [](const void *, const void *) { return thrower(6); }); });
}

static void jumps()
{
	if (!setjmp(landing))
		sort_with([](const void *, const void *) -> int { longjmp(landing, 1); });
	sort_with([](const void *one, const void *other) {
		void *frames[64];

		printf("%d frames\n", backtrace(frames, 64));
		return ascending(one, other);
	});
}

static void coroutine()
{
	sort_with([](const void *one, const void *other) {
		int from = current;

		current = 1 - from;
		swapcontext(&contexts[from], &contexts[current]);
		return ascending(one, other);
	});
}

static void coroutines()
{
	for (int i = 0; i < 2; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack = { malloc(STACK_SIZE), 0, STACK_SIZE };
		contexts[i].uc_link = &contexts[2];
		makecontext(&contexts[i], coroutine, 0);
	}
	swapcontext(&contexts[2], &contexts[0]);
}

static void print_status(pid_t child)
{
	int status;

	waitpid(child, &status, 0);
	printf("status %#x\n", status);
}

static void children()
{
	char *const command[] = { (char *)"false", nullptr };
	pid_t child = vfork();

	if (!child)
		_exit(3);
	print_status(child);
	if (!(child = fork()))
		_exit(4);
	print_status(child);
	print_status(clone([](void *) { return 5; }, (char *)malloc(STACK_SIZE) + STACK_SIZE, SIGCHLD, nullptr));
	posix_spawnp(&child, command[0], nullptr, nullptr, command, environ);
	print_status(child);
}

static void *run_thread(void *(*work)(void *), void *argument, void (*meanwhile)(pthread_t))
{
	pthread_t thread;
	void *result;

	pthread_create(&thread, nullptr, work, argument);
	if (meanwhile)
		meanwhile(thread);
	pthread_join(thread, &result);
	return result;
}

static void *read_forever(void *)
{
	noisy guard = { "reader" };
	char byte;

	reader = gettid();
	return (void *)read(pipe_ends[0], &byte, 1);
}

static void cancel_in_read(pthread_t thread)
{
	for (int call = -1; call != SYS_read; usleep(10000)) {
		char path[64];
		FILE *file;

		snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", reader);
		if (!(file = fopen(path, "r")))
			continue;
		if (fscanf(file, "%d", &call) != 1)
			call = -1;
		fclose(file);
	}
	pthread_cancel(thread);
}

static void *end_early(void *)
{
	noisy guard = { "leaver" };

	sort_with([](const void *, const void *) -> int { pthread_exit(nullptr); });
	return nullptr;
}

// The other stack lies above the thread's own, so that the kernel takes the interrupted calls for finished.
static void *signal_on_other_stack(void *memory)
{
	stack_t stack = { memory, 0, STACK_SIZE };
	struct sigaction action = {};

	action.sa_handler = [](int) { printf("handled %d\n", getppid() > 0); };
	action.sa_flags = SA_ONSTACK;
	sigaltstack(&stack, nullptr);
	sigaction(SIGUSR1, &action, nullptr);
	raise(SIGUSR1);
	return nullptr;
}

static void threads()
{
	char high[STACK_SIZE];

	if (pipe(pipe_ends))
		abort();
	printf("cancelled %d\n", run_thread(read_forever, nullptr, cancel_in_read) == PTHREAD_CANCELED);
	run_thread(end_early, nullptr, nullptr);
	run_thread(signal_on_other_stack, high, nullptr);
}

int main()
{
	setlinebuf(stdout);
	exceptions();
	jumps();
	coroutines();
	children();
	threads();
	printf("next %d\n", dlsym(RTLD_NEXT, "puts") && dlopen("libm.so.6", RTLD_NOW));
	return 3;
}
}
