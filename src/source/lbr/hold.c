#include "source/lbr/hold.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "host/bpf/calls.h"
#include "host/bpf/feature_probe.h"
#include "host/features.h"
#include "source/lbr/proof.h"

#define FAR BRANCH_BIT(BRANCH_FAR)
#define OTHER BRANCH_BIT(BRANCH_OTHER)

static struct error *refusal(enum lbr_kind kind, struct branch_filter filter)
{
	if (filter.call_stack && kind == LBR_AMD_V2)
		return error_fix(error_new("%s has no call_stack mode", lbr_kind_name(kind)),
				 "it needs Intel Haswell or later; --output-stack gives stacks on any CPU");
	if (!filter.call_stack && kind == LBR_INTEL_ARCH && !(filter.kinds & FAR))
		return error_fix(error_new("%s has no filter for 'far'", lbr_kind_name(kind)),
				 "use 'other_branches', which includes far branches on this CPU");
	if (!filter.call_stack && kind == LBR_INTEL_LEGACY && !(filter.kinds & OTHER))
		return error_fix(error_new("this CPU's legacy LBR has no filter for 'other_branches'"),
				 "use 'far'; only Arch LBR has 'other_branches'");
	return NULL;
}

struct error *lbr_setting_for(const struct pmu *pmu, const struct branch_selection *asked, struct lbr_setting *setting)
{
	struct error *error = refusal(pmu->kind, asked->filter);
	struct branch_selection kept = *asked;
	struct lbr_request request;

	if (error)
		return error;
	/* Each recorder has one class for the two. */
	if (!(kept.filter.kinds & (pmu->kind == LBR_INTEL_ARCH ? OTHER : FAR)))
		kept.filter.kinds &= ~(FAR | OTHER);
	if (!kept.filter.kinds)
		return error_fix(error_usage("leaving out every kind that this CPU has leaves nothing to capture"),
				 "the words name what is not captured; drop one");
	/* The words are about instructions, so a thunk's branches count as what they are. */
	request = lbr_request_for(kept.filter, false);
	request.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL;
	request.sample_type |=
		(kept.kernel ? PERF_SAMPLE_BRANCH_KERNEL : 0) | (kept.user ? PERF_SAMPLE_BRANCH_USER : 0);
	/* Only the kernel can tell the kind of a user branch, since only it knows whose code that was. */
	if (kept.user && (!kept.kernel || kept.filter.kinds != BRANCH_ALL) && !kept.filter.call_stack)
		request.sample_type |= PERF_SAMPLE_BRANCH_TYPE_SAVE;
	*setting = (struct lbr_setting){ *asked, kept, request };
	return NULL;
}

uint32_t lbr_setting_surplus(const struct lbr_setting *setting)
{
	uint32_t recorded = setting->request.recorded.kinds;

	/* These bring in some far branches, although not all. */
	if (setting->request.sample_type & (PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN))
		recorded |= FAR | OTHER;
	return recorded & ~setting->kept.filter.kinds;
}

struct error *lbr_setting_share(const struct lbr_setting *held, struct lbr_request *request)
{
	const struct branch_filter *has = &held->request.recorded, *needs = &request->recorded;
	cleanup_buffer struct buffer what = { 0 };

	if (held->kept.kernel && has->call_stack == needs->call_stack && !(needs->kinds & ~has->kinds)) {
		*request = held->request;
		return NULL;
	}
	branch_selection_put(&what, &held->kept);
	return error_fix(error_new("'lbrtrace lbr' holds the LBR with a filter that conflicts with this run (%s)",
				   buffer_text(&what)),
			 "run 'lbrtrace lbr filter%s' or 'lbrtrace lbr disable'",
			 needs->call_stack ? " call_stack kernel" : "");
}

#define EVENTS_PIN LBR_HOLD_FOLDER "/events"
#define SETTING_PIN LBR_HOLD_FOLDER "/filter"
#define POLL_US 10000
#define POLLS_MAX 200
#define POLLS_BLIND 10

static const uint32_t only_key;

static int open_setting_map(void)
{
	struct bpf_map_info info = { 0 };
	int map = bpf_obj_get(SETTING_PIN);

	if (map >= 0 && (read_bpf_info(map, &info) || info.key_size != sizeof(only_key) ||
			 info.type != BPF_MAP_TYPE_ARRAY || info.value_size != sizeof(struct lbr_setting))) {
		close(map);
		return -EPROTO;
	}
	return map;
}

/* 0 or a negative errno. */
static int read_setting(struct lbr_setting *setting)
{
	cleanup_close int map = open_setting_map();

	return map < 0 ? map : bpf_map_lookup_elem(map, &only_key, setting);
}

static struct error *pin_error(const struct lbr_hold *hold, int code, const char *verb, const char *path)
{
	struct error *error = error_os(code, "cannot %s %s", verb, path);

	if (code == EPROTO)
		return error_fix(error, "this lbrtrace did not make it; remove " LBR_HOLD_FOLDER);
	if (code == EROFS)
		return error_fix(error, "mount " LBR_HOLD_MOUNT " writable");
	return explain_denial(hold->host, error);
}

static struct error *write_setting(struct lbr_hold *hold, const struct lbr_setting *setting)
{
	cleanup_close int map = hold->has_setting ? open_setting_map()
						  : bpf_map_create(BPF_MAP_TYPE_ARRAY, "lbrtrace_filter",
								   sizeof(only_key), sizeof(*setting), 1, NULL);

	if (map < 0 || bpf_map_update_elem(map, &only_key, setting, BPF_ANY) ||
	    (!hold->has_setting && bpf_obj_pin(map, SETTING_PIN)))
		return pin_error(hold, map < 0 ? -map : errno, "write", SETTING_PIN);
	hold->has_setting = true;
	hold->setting = *setting;
	return NULL;
}

struct error *lbr_hold_open(struct lbr_hold *hold, struct host *host)
{
	struct statfs mount;
	int status;

	*hold = (struct lbr_hold){ .host = host, .lock = -1, .events = -1 };
	if (statfs(LBR_HOLD_MOUNT, &mount) || (uint32_t)mount.f_type != BPF_FS_MAGIC)
		return error_fix(error_new("the BPF file system, which keeps the LBR on between commands, is not "
					   "mounted on " LBR_HOLD_MOUNT),
				 "mount -t bpf bpf " LBR_HOLD_MOUNT);
	hold->lock = open(LBR_HOLD_MOUNT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (hold->lock < 0 || flock(hold->lock, LOCK_EX))
		return pin_error(hold, errno, "lock", LBR_HOLD_MOUNT);
	status = read_setting(&hold->setting);
	hold->has_setting = !status;
	if (status && status != -ENOENT)
		return pin_error(hold, -status, "read", SETTING_PIN);
	hold->events = bpf_obj_get(EVENTS_PIN);
	if (hold->events < 0 && hold->events != -ENOENT)
		return pin_error(hold, -hold->events, "open", EVENTS_PIN);
	if (hold->events >= 0 && !hold->has_setting)
		return error_fix(error_new(SETTING_PIN " is gone"), "remove " LBR_HOLD_FOLDER " and start again");
	return NULL;
}

/*
 * The kernel closes the events of a map some time after an RCU grace period. They are gone once an event with another
 * filter can run. False if that never happens, since someone else uses the ring too.
 */
static bool wait_until_closed(const struct lbr_hold *hold, const cpu_vec *cpus)
{
	bool has_jcc = hold->setting.request.recorded.kinds & BRANCH_BIT(BRANCH_JCC);
	struct branch_filter other = { .kinds = BRANCH_BIT(has_jcc ? BRANCH_RETURN : BRANCH_JCC) };
	struct lbr_request rival = lbr_request_for(other, false);
	int polls = 0;

	(void)syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
	/* On AMD the rival would not wait, but change the filter of the other users. */
	if (pmu_describe(hold->host).kind == LBR_AMD_V2) {
		usleep(POLLS_BLIND * POLL_US);
		return true;
	}
	vec_each (cpu, cpus)
		while (lbr_is_taken(&rival, *cpu) && ++polls < POLLS_MAX)
			usleep(POLL_US);
	return polls < POLLS_MAX;
}

/* Whoever has the map open would keep its events alive, so each is deleted. */
static struct error *empty_map(const struct lbr_hold *hold, bool *rings_are_free)
{
	cleanup_vec cpu_vec emptied = { 0 };
	uint32_t limit;
	struct error *error = cpus_possible(hold->host, &limit);

	for (uint32_t cpu = 0; cpu < limit; cpu++)
		if (!bpf_map_delete_elem(hold->events, &cpu))
			vec_push(&emptied, cpu);
	*rings_are_free = wait_until_closed(hold, &emptied);
	return error;
}

struct error *lbr_hold_release(struct lbr_hold *hold)
{
	struct error *error;
	bool rings_are_free;

	if (hold->events < 0)
		return NULL;
	if (unlink(EVENTS_PIN))
		return pin_error(hold, errno, "remove", EVENTS_PIN);
	error = empty_map(hold, &rings_are_free);
	close_indirect(&hold->events);
	hold->events = -1;
	if (!rings_are_free)
		log_notice(hold->host->log, "another perf user keeps the LBR running");
	return error;
}

static struct error *open_event(struct host *host, const struct lbr_request *request, uint32_t cpu, int *event)
{
	uint64_t enabled_ns;

	*event = lbr_event_open(request, cpu);
	if (*event < 0)
		return lbr_open_error(host, request, cpu, -*event);
	return lbr_event_read(*event, &enabled_ns) ? NULL : lbr_conflict(cpu);
}

static void close_events(fd_vec *events)
{
	vec_each (event, events)
		close_indirect(event);
	vec_free(events);
}

/* One for each of `cpus`. Until they are in the map, a failure leaves nothing behind. */
static struct error *open_events(struct host *host, const struct lbr_request *request, const cpu_vec *cpus,
				 fd_vec *events)
{
	struct error *error = NULL;

	for (size_t i = 0; i < cpus->count && !error; i++)
		error = open_event(host, request, cpus->items[i], vec_push(events, -1));
	return error;
}

static struct error *make_map(struct lbr_hold *hold)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_PRESERVE_ELEMS);
	cleanup_close int map = -1;
	uint32_t limit;
	struct error *error = cpus_possible(hold->host, &limit);

	if (error)
		return error;
	map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "lbrtrace_lbr", sizeof(uint32_t), sizeof(int), limit,
			     &options);
	if (map < 0 || bpf_obj_pin(map, EVENTS_PIN))
		return pin_error(hold, errno, "make", EVENTS_PIN);
	hold->events = map;
	map = -1;
	return NULL;
}

/* An event that replaces a running one with the same filter leaves its ring as it is. */
static struct error *arm(struct lbr_hold *hold, const struct lbr_setting *setting)
{
	cleanup(close_events) fd_vec events = { 0 };
	cleanup_vec cpu_vec cpus = { 0 };
	struct error *error = cpus_online(hold->host, &cpus);

	if (!error)
		error = open_events(hold->host, &setting->request, &cpus, &events);
	if (error)
		return error;
	if (mkdir(LBR_HOLD_FOLDER, 0700) && errno != EEXIST)
		return pin_error(hold, errno, "make", LBR_HOLD_FOLDER);
	error = write_setting(hold, setting);
	if (!error && hold->events < 0)
		error = make_map(hold);
	for (size_t i = 0; i < events.count && !error; i++)
		if (bpf_map_update_elem(hold->events, &cpus.items[i], &events.items[i], BPF_ANY))
			error = pin_error(hold, errno, "put an event into", EVENTS_PIN);
	return error;
}

/* With events of its own, so that the held rings do not start with the self-test's branches. */
static struct error *prove(struct host *host, const struct lbr_setting *setting, uint32_t *depth)
{
	cleanup(close_events) fd_vec events = { 0 };
	cleanup_vec cpu_vec cpus = { 0 };
	struct pmu pmu = pmu_describe(host);
	struct error *error = cpus_online(host, &cpus) ?: open_events(host, &setting->request, &cpus, &events);

	if (error)
		return error;
	/* The self-test runs in the kernel. */
	return setting->kept.kernel ? lbr_prove(host, &pmu, depth) : lbr_prove_snapshots(host, &pmu, depth);
}

struct error *lbr_hold_set(struct lbr_hold *hold, const struct lbr_setting *setting, uint32_t *depth)
{
	const struct lbr_setting before = hold->setting;
	bool changes = hold->events >= 0 && before.request.sample_type != setting->request.sample_type;
	bool rings_are_free;
	struct error *error = changes ? empty_map(hold, &rings_are_free) : NULL;

	if (!error)
		error = prove(hold->host, setting, depth);
	if (!error)
		error = arm(hold, setting);
	if (error && changes) {
		struct error *lost = arm(hold, &before);

		if (lost)
			log_error(hold->host->log, lost, "the filter from before is lost too");
	}
	return error;
}

struct error *lbr_hold_flush(struct lbr_hold *hold)
{
	bool rings_are_free;
	struct error *error = empty_map(hold, &rings_are_free) ?: arm(hold, &hold->setting);

	if (error || rings_are_free)
		return error;
	return error_fix(error_new("another perf user shares the LBR, and the kernel clears it only for a sole user"),
			 "stop it (perf record -b, a profiler, another lbrtrace) and flush again");
}

void lbr_hold_close(struct lbr_hold *hold)
{
	close_indirect(&hold->events);
	close_indirect(&hold->lock);
}

struct error *lbr_hold_share(struct host *host, struct lbr_request *request)
{
	struct lbr_setting held;

	if (access(EVENTS_PIN, F_OK) || read_setting(&held))
		return NULL;
	log_debug(host->log, "the LBR is held by 'lbrtrace lbr'");
	return lbr_setting_share(&held, request);
}

struct result {
	int64_t size;	/* from bpf_get_branch_snapshot */
	int64_t status; /* from bpf_perf_event_read, which fails for a pinned event that is off the PMU */
	struct perf_branch_entry entries[SNAPSHOT_MAX];
};

static int load_program(int results, int events)
{
	struct assembler code = { 0 };

	asm_map_value(&code, BPF_REG_6, results, 0);
	asm_address(&code, BPF_REG_1, BPF_REG_6, offsetof(struct result, entries));
	asm_alu_imm(&code, BPF_MOV, BPF_REG_2, SNAPSHOT_MAX * BRANCH_ENTRY_SIZE);
	asm_alu_imm(&code, BPF_MOV, BPF_REG_3, 0);
	asm_call(&code, BPF_FUNC_get_branch_snapshot);
	asm_store(&code, 8, BPF_REG_6, offsetof(struct result, size), BPF_REG_0);

	asm_map(&code, BPF_REG_1, events);
	asm_constant(&code, BPF_REG_2, BPF_F_CURRENT_CPU);
	asm_call(&code, BPF_FUNC_perf_event_read);
	asm_store(&code, 8, BPF_REG_6, offsetof(struct result, status), BPF_REG_0);
	asm_return(&code, 0);
	return feature_probe_load(BPF_PROG_TYPE_RAW_TRACEPOINT, &code, NULL);
}

struct error *lbr_reader_open(struct lbr_reader *reader, const struct lbr_hold *hold)
{
	int results = feature_probe_map(BPF_MAP_TYPE_ARRAY, sizeof(struct result));

	*reader = (struct lbr_reader){ hold, results, results < 0 ? results : load_program(results, hold->events) };
	if (reader->program < 0)
		return explain_denial(hold->host, error_os(-reader->program, "cannot load the LBR's reader"));
	return NULL;
}

static const char *loss_of(const struct lbr_hold *hold, uint32_t cpu, const struct result *result)
{
	if (result->size < 0)
		return "the kernel gives no snapshot";
	if (result->status >= 0)
		return NULL;
	if (lbr_is_taken(&hold->setting.request, cpu))
		return "another perf user has it with a different filter, or has every counter";
	if (result->status == -ENOENT)
		return "it was offline when the LBR was switched on";
	return "its event was stopped, as when the CPU goes offline and comes back";
}

struct error *lbr_reader_read(const struct lbr_reader *reader, uint32_t cpu, struct lbr_reading *reading)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
	const uint32_t key = 0;
	struct result result;

	*reading = (struct lbr_reading){ .cpu = cpu, .by_interrupt = sched_getcpu() != (int)cpu };
	if (bpf_prog_test_run_opts(reader->program, &run) || bpf_map_lookup_elem(reader->results, &key, &result))
		return explain_denial(reader->hold->host, error_os(errno, "cannot read the LBR of CPU %u", cpu));
	reading->loss = loss_of(reader->hold, cpu, &result);
	reading->depth = MIN(MAX(result.size, 0) / BRANCH_ENTRY_SIZE, SNAPSHOT_MAX);
	memcpy(reading->entries, result.entries, sizeof(result.entries));
	return NULL;
}

void lbr_reader_close(struct lbr_reader *reader)
{
	close_indirect(&reader->program);
	close_indirect(&reader->results);
}

void lbr_leave_cpu(uint32_t cpu)
{
	cpu_set_t others;

	memset(&others, 0xff, sizeof(others));
	CPU_CLR(cpu, &others);
	(void)sched_setaffinity(0, sizeof(others), &others);
}
