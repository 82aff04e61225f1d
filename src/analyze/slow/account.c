#include "analyze/slow/account.h"

#include "analyze/cause/chain.h"
#include "base/text.h"
#include "event/function.h"

/* With fewer ticks than this share of the running time, the CPU was elsewhere, as when a hypervisor took it. */
#define SAMPLED_SHARE 0.6
#define SAMPLED_MAX 512

bool waits_for_lock(const struct symbol *function)
{
	static const char *const patterns[] = { "*mutex_lock*", "*rwsem_*",	    "down",	"down_*",
						"__down*",	"locks_lock_*",	    "*_setlk*", "*futex*",
						"*lock_sock*",	"*_lock_file_wait", "*flock",	NULL };

	return is_kernel_function_named(function, patterns);
}

/* It does nothing but take the task off the CPU, or bring it into the kernel. */
static bool is_plumbing(const struct symbol *function)
{
	static const char *const patterns[] = { "*schedule*",	  "*cond_resched*",
						"*wait_for_co*",  "*wait_on_bit*",
						"bit_wait*",	  "*irqentry_*",
						"asm_*",	  "*exit_to_user*",
						"entry_SYSCALL*", "do_syscall_*",
						"*_sys_call",	  "*preempt_*",
						"do_wait_intr*",  NULL };

	return !function || function->kind == SYMBOL_TRAMPOLINE || function->kind == SYMBOL_BPF ||
	       is_kernel_function_named(function, patterns) ||
	       is_kernel_function_named(function, arch.interrupt_plumbing);
}

static size_t first_inside(struct catalog *catalog, const struct event *event, struct frames frames)
{
	size_t first = 0;

	for (size_t i = 0; i < frames.count; i++) {
		const struct symbol *function = catalog_symbol(catalog, frames.items[i]);

		if (event->probe->kind == PROBE_SYSCALL && !location_object(frames.items[i]) && !is_plumbing(function))
			return i;
		if (function && function->start == event->probe->address)
			return i;
		/* The function itself is missing if it has jumped to another. */
		first = frames.items[i] + 1 == event->call->caller ? i + 1 : first;
	}
	return event->probe->kind == PROBE_SYSCALL ? frames.count : first;
}

static struct frames chain_of(struct catalog *catalog, const struct event *event, struct frames frames)
{
	size_t first = first_inside(catalog, event, frames);

	while (frames.count > first && is_plumbing(catalog_symbol(catalog, frames.items[frames.count - 1])))
		frames.count--;
	return frames.count > first ? (struct frames){ frames.items + first, frames.count - first }
				    : (struct frames){ 0 };
}

static const struct symbol *innermost(struct catalog *catalog, struct frames chain)
{
	return chain.count ? catalog_symbol(catalog, chain.items[chain.count - 1]) : NULL;
}

static struct time_part *part_for(struct account *account, const struct symbol *function)
{
	vec_each (part, &account->parts)
		if (part->function == function)
			return part;
	return vec_push(&account->parts, { .function = function });
}

/* Among probes, only the ticks in a loop that has none show the call's own running. */
static bool counts(const struct spell *spell, const struct symbol *function, struct disturbance disturbance)
{
	if (spell->is_tracers)
		return false;
	return spell->activity != RUNNING || !disturbance.is_probed ||
	       (function && addresses_hold(disturbance.hot, function->start));
}

static void share_out_running(struct account *account, uint64_t on_cpu_ns, struct disturbance disturbance)
{
	uint64_t sampled = account->ns[RUNNING], left;
	uint64_t own = disturbance.is_probed ? MIN(on_cpu_ns, sampled + disturbance.usual_ns) : on_cpu_ns;
	double scale = (double)sampled >= SAMPLED_SHARE * (double)own && sampled ? (double)own / (double)sampled : 1;

	left = account->ns[RUNNING] = own;
	account->tracers_ns += on_cpu_ns - own;
	vec_each (part, &account->parts) {
		part->ns[RUNNING] = MIN((uint64_t)(scale * (double)part->ns[RUNNING]), left);
		left -= part->ns[RUNNING];
	}
	if (left)
		part_for(account, NULL)->ns[RUNNING] += left;
}

static int compare_parts(const void *one, const void *other)
{
	return ORDER(part_total(((const struct time_part *)other)->ns),
		     part_total(((const struct time_part *)one)->ns));
}

/* The longest wait, or the middle tick: the first and the last are often on the way into a loop and out of it. */
static const struct spell *typical_spell(const spell_vec *spells)
{
	const struct spell *typical = &spells->items[spells->count / 2];

	vec_each (spell, spells)
		typical = spell->ns > typical->ns ? spell : typical;
	return typical;
}

static void note_sampled(struct account *account, struct frames chain)
{
	for (size_t i = 0; i < chain.count; i++)
		addresses_add(&account->sampled, chain.items[i]);
}

/* A wait for a CPU has nothing to do with where the task was. */
static void find_largest(struct catalog *catalog, const struct event *event, const spell_vec *spells,
			 struct account *account)
{
	cleanup_vec spell_vec there = { 0 };

	for (enum activity activity = RUNNING; activity < ACTIVITY_COUNT; activity++)
		account->activity =
			account->ns[activity] > account->ns[account->activity] ? activity : account->activity;
	vec_each (part, &account->parts) {
		if (part->ns[account->activity] > account->share_ns) {
			account->share_ns = part->ns[account->activity];
			account->function = part->function;
		}
	}
	vec_each (spell, spells) {
		struct frames chain = chain_of(catalog, event, spell->frames);

		if (spell->activity != account->activity || spell->is_tracers)
			continue;
		if (spell->activity == RUNNING && account->sampled.count < SAMPLED_MAX)
			note_sampled(account, chain);
		if (innermost(catalog, chain) == account->function)
			vec_push(&there, *spell);
	}
	if (account->activity == RUNNING && there.count < TICKS_TO_PLACE) {
		account->function = NULL;
	} else if (there.count) {
		const struct spell *spell = typical_spell(&there);

		account->chain = chain_of(catalog, event, spell->frames);
		if (spell->activity == RUNNING)
			note_sampled(account, account->chain);
		account->rouser = spell->rouser;
		account->first = spell->first.pid == spell->rouser.pid ? (struct rouser){ 0 } : spell->first;
	}
	if (account->activity == RUNNABLE || !account->function)
		account->share_ns = account->ns[account->activity];
}

void account_for(struct catalog *catalog, const struct event *event, const spell_vec *spells,
		 struct disturbance disturbance, struct account *account)
{
	const struct failure call = failure_view(event, ROLE_FAILED_CALL);
	uint64_t on_cpu_ns = event->call->duration_ns, in_hooks_ns = 0, sampled_ns = 0;

	*account = (struct account){ 0 };
	failure_keep(&account->call, &call);
	vec_each (spell, spells) {
		const struct symbol *function = innermost(catalog, chain_of(catalog, event, spell->frames));
		uint64_t ns = spell->activity == RUNNING ? spell->ns : MIN(spell->ns, on_cpu_ns);

		if (spell->activity == RUNNING)
			sampled_ns += ns;
		else
			on_cpu_ns -= ns;
		if (counts(spell, function, disturbance)) {
			part_for(account, function)->ns[spell->activity] += ns;
			account->ns[spell->activity] += ns;
		} else if (spell->activity != RUNNING) {
			account->tracers_ns += ns;
		} else if (!disturbance.is_probed) {
			in_hooks_ns += ns;
		}
	}
	account->unsampled_ns = on_cpu_ns - MIN(sampled_ns, on_cpu_ns);
	in_hooks_ns = MIN(in_hooks_ns, on_cpu_ns);
	account->tracers_ns += in_hooks_ns;
	share_out_running(account, on_cpu_ns - in_hooks_ns, disturbance);
	vec_sort(&account->parts, compare_parts);
	find_largest(catalog, event, spells, account);
}

void account_free(struct account *account)
{
	failure_free(&account->call);
	vec_free(&account->parts);
	vec_free(&account->sampled);
}
