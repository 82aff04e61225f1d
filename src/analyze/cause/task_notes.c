#include "analyze/cause/task_notes.h"

#include "base/text.h"

#define EXITS_MAX 1024
#define TASKS_MAX 4096
#define LOGGED_MAX 1024
#define COMPLAINTS_MAX (1 << 20)

void task_notes_forget(struct casebook *casebook)
{
	table_each (slot, &casebook->tasks) {
		struct task_notes *task = slot->value;

		for (size_t i = 0; i < SIGHTINGS_MAX; i++)
			findings_free(&task->sightings[i].sighting.findings);
		vec_free(&task->exits);
		kept_tree_free(&task->tree);
		buffer_free(&task->logging);
		free(task->logged);
		free(task);
	}
	table_free(&casebook->tasks);
}

struct task_notes *task_notes_of(struct casebook *casebook, const struct call_record *call)
{
	struct task_notes *task = table_get(&casebook->tasks, call->tid);

	if (task)
		return task;
	if (casebook->tasks.count == TASKS_MAX)
		task_notes_forget(casebook);
	task = xcalloc(1, sizeof(*task));
	task->pid = call->pid;
	table_put(&casebook->tasks, call->tid, task);
	return task;
}

void note_exit(struct task_notes *task, const struct event *event)
{
	const struct failed_exit exit = {
		field_number(probe_field_named(event->probe, "function"), event->payload),
		field_number(probe_field_named(event->probe, "returns_to"), event->payload),
		failure_view(event, ROLE_FAILED_CALL).code,
	};

	if (task->exits.count == EXITS_MAX) {
		task->exits.count /= 2;
		memcpy(task->exits.items, task->exits.items + EXITS_MAX / 2, EXITS_MAX / 2 * sizeof(struct timed_exit));
	}
	vec_push(&task->exits, { event->call->time_ns, exit });
}

struct sighting sighting_of(struct casebook *casebook, const struct event *event)
{
	uint64_t address = event->probe->address;

	return (struct sighting){ .function = address ? catalog_symbol(casebook->catalog, address) : NULL,
				  .code = failure_view(event, ROLE_FAILED_CALL).code };
}

void note_sighting(struct casebook *casebook, struct task_notes *task, const struct event *event,
		   const struct findings *findings, enum probe_role role)
{
	struct timed_sighting *slot = &task->sightings[task->sighting_count++ % SIGHTINGS_MAX];
	struct findings reused = slot->sighting.findings;

	*slot = (struct timed_sighting){ event->call->time_ns, sighting_of(casebook, event) };
	findings_copy(&reused, findings);
	slot->sighting.findings = reused;
	slot->sighting.is_glance = role == ROLE_GLANCE;
}

void note_complaint(struct casebook *casebook, const struct event *event)
{
	cleanup_free char *text = field_text(probe_value(event->probe, 0), event->payload);
	uint64_t count = field_number(probe_field_named(event->probe, "count"), event->payload);
	cleanup_free char *writer = xstrndup(event->call->comm, COMM_SIZE);

	if (casebook->runs || casebook->complaints.size >= COMPLAINTS_MAX)
		return;
	put_bytes(&casebook->complaints, text, MIN(strlen(text), count));
	table_put(&casebook->writers, hash_string(writer), casebook);
}

/* The verifier ends its log with statistics. */
static void note_line(struct task_notes *task, const char *line, uint64_t time_ns)
{
	if (starts_with(line, "processed ") || starts_with(line, "verification time") ||
	    starts_with(line, "stack depth"))
		return;
	free(task->logged);
	task->logged = xstrndup(line, strcspn(line, "\n"));
	task->logged_ns = time_ns;
}

void note_log(struct task_notes *task, const struct event *event, enum probe_role role)
{
	const struct probe *probe = event->probe;
	cleanup_free char *text = field_text(
		role == ROLE_KERNEL_LOG ? probe_field_named(probe, "msg") : probe_value(probe, 0), event->payload);

	if (role != ROLE_VERIFIER_LOG) {
		note_line(task, role == ROLE_MOUNT_LOG ? text + strnlen(text, strlen("e ")) : text,
			  event->call->time_ns);
		return;
	}
	/* Newer kernels go on for many lines about the error that they have just named. */
	if (starts_with(text, "\nVerification failed") || starts_with(text, "processed "))
		task->log_explains = *text == '\n';
	if (task->log_explains)
		return;
	if (task->logging.size < LOGGED_MAX)
		put_text(&task->logging, text);
	if (ends_with(text, "\n")) {
		note_line(task, buffer_text(&task->logging), event->call->time_ns);
		task->logging.size = 0;
	}
}
