#include "expr/pcap.h"

#include <ctype.h>
#include <errno.h>
#include <nss.h>
#include <pcap/pcap.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the kernel takes from tcpdump. */
#define INSTRUCTIONS_MAX 4096
#define SNAPSHOT_LENGTH 262144
/* Loads from here on ask a socket about the packet. */
#define SOCKET_METADATA 0xfffff000

struct compilation {
	char complaint[PCAP_ERRBUF_SIZE];
	size_t count;
	struct classic_instruction code[INSTRUCTIONS_MAX];
};

struct compilations {
	struct compilation ethernet, raw_ip;
};

static const char *keep_program(const struct bpf_program *program, struct compilation *result)
{
	if (program->bf_len > INSTRUCTIONS_MAX)
		return "it takes more than 4096 instructions";
	for (size_t at = 0; at < program->bf_len; at++) {
		const struct bpf_insn *step = &program->bf_insns[at];

		if (step->code == (BPF_JMP | BPF_JA) && step->k >= program->bf_len - at - 1)
			return "protochain needs a loop, which a filter in the kernel cannot have";
		if (BPF_CLASS(step->code) == BPF_LD && BPF_MODE(step->code) == BPF_ABS && step->k >= SOCKET_METADATA)
			return "inbound, outbound and ifindex are only known to a capture socket";
		result->code[at] = (struct classic_instruction){ step->code, step->jt, step->jf, step->k };
	}
	result->count = program->bf_len;
	return "";
}

static void compile_for(int link_type, const char *text, struct compilation *result)
{
	pcap_t *handle = pcap_open_dead(link_type, SNAPSHOT_LENGTH);
	struct bpf_program program = { 0 };
	bool failed;

	if (!handle)
		return;
	failed = pcap_compile(handle, &program, text, true, PCAP_NETMASK_UNKNOWN);
	snprintf(result->complaint, sizeof(result->complaint), "%s",
		 failed ? pcap_geterr(handle) : keep_program(&program, result));
	pcap_freecode(&program);
	pcap_close(handle);
}

/* libpcap would ask the DNS about any misspelt word, and NSS plugins would crash the static binary. */
static void look_up_in_files_only(void)
{
	static const char *const databases[] = { "hosts", "networks", "services", "protocols", "ethers" };

	for (size_t i = 0; i < COUNT_OF(databases); i++)
		__nss_configure_lookup(databases[i], "files");
}

/* That cannot be undone, so a child does it. */
static struct error *compile_offline(const char *text, struct compilations *results)
{
	pid_t child = fork();

	if (child < 0)
		return error_os(errno, "cannot start the packet filter compiler");
	if (!child) {
		look_up_in_files_only();
		compile_for(DLT_RAW, text, &results->raw_ip);
		compile_for(DLT_EN10MB, text, &results->ethernet);
		_exit(0);
	}
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	if (results->ethernet.count)
		return NULL;
	if (!*results->ethernet.complaint)
		return error_new("libpcap gave up on '%s'", text);
	return error_fix(error_usage("'%s': %s", text, results->ethernet.complaint),
			 strstr(results->ethernet.complaint, "unknown host")
				 ? "give an address; names are looked up in /etc/hosts only"
				 : "see pcap-filter(7)");
}

static bool names_vlan(const char *text)
{
	for (const char *at = strstr(text, "vlan"); at; at = strstr(at + 1, "vlan"))
		if ((at == text || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[strlen("vlan")]))
			return true;
	return false;
}

static struct classic_program copy_program(const struct compilation *result, struct arena *arena)
{
	return (struct classic_program){ arena_memdup(arena, result->code, result->count * sizeof(*result->code)),
					 result->count };
}

struct error *packet_filter_compile(const char *text, struct arena *arena, struct packet_filter *filter)
{
	struct compilations *results =
		mmap(NULL, sizeof(*results), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct error *error;

	if (results == MAP_FAILED)
		return error_os(errno, "cannot make room for a packet filter");
	error = compile_offline(text, results);
	if (!error)
		*filter = (struct packet_filter){ copy_program(&results->ethernet, arena),
						  copy_program(&results->raw_ip, arena), names_vlan(text) };
	munmap(results, sizeof(*results));
	return error;
}
