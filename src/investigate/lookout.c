#include "investigate/lookout.h"

#include "event/encoder.h"

static void ask_for_netlink_acks(struct request *request)
{
	/* In the order of enum netlink_value. */
	static const char *const values[] = { "str(extack->_msg)", "nlh->nlmsg_type", "in_skb->sk->sk_protocol" };

	vec_push(&request->targets.kernel_functions, "netlink_ack");
	vec_push(&request->capture.filters, "err < 0");
	for (size_t i = 0; i < COUNT_OF(values); i++)
		vec_push(&request->capture.values, values[i]);
	request->capture.mode = MODE_ENTRY;
}

static void ask_for_complaints(struct request *request)
{
	vec_push(&request->targets.syscalls, "write");
	/* perror() writes to a copy of the descriptor, and some programs complain on their standard output. */
	vec_push(&request->capture.filters, "fd == 2 || (count < 256 && str(buf) ~ \"*: *\")");
	vec_push(&request->capture.values, "str(buf)");
	request->capture.mode = MODE_ENTRY;
}

static void ask_for_mount_log(struct request *request)
{
	vec_push(&request->targets.kernel_functions, "logfc");
	vec_push(&request->capture.filters, "log != NULL && level == 'e'");
	vec_push(&request->capture.values, "str(log->buffer[(log->head + 7) % 8])");
}

static void ask_for_packets(struct request *request, const struct request *base)
{
	vec_assign(&request->capture.packet_filters, &base->capture.packet_filters);
	request->capture.netns = base->capture.netns;
	request->capture.tracks_packets = true;
}

static void prepare_for_journeys(struct request *request, const struct request *base, enum probe_role role)
{
	request->capture.errors.enabled = false;
	request->capture.needs_meeting = role == ROLE_INSIDE;
	if (role == ROLE_INSIDE)
		return;
	ask_for_packets(request, base);
	request->capture.packet_summary = role != ROLE_PACKET_FUNCTION;
	request->capture.mode = role == ROLE_VERDICT ? MODE_EXIT : MODE_ENTRY;
	if (role == ROLE_STAGE)
		request->targets.packet_hooks = PACKET_STAGES;
	else
		request->targets.packet_hooks = role == ROLE_VERDICT ? PACKET_VERDICTS : PACKET_OTHER_FUNCTIONS;
}

static void prepare_for_slowness(struct request *request, const struct request *base, enum probe_role role)
{
	request->capture.errors.enabled = false;
	/* A second hook on a timed function may run before the first has marked the task. */
	request->capture.needs_timed_task = role == ROLE_SCHEDULING || (!base->targets.kernel_functions.count &&
									!base->targets.user_functions.count);
	request->capture.stack = role == ROLE_SCHEDULING;
	request->capture.mode = role == ROLE_SCHEDULING ? MODE_ENTRY : MODE_EXIT;
}

void lookout_prepare_for_program(struct lookout *lookout, const struct request *base, const char *selector)
{
	struct request *request = &lookout->request;

	*lookout = (struct lookout){ .request = { .tasks = base->tasks, .paths = base->paths }, .owns_request = true };
	request->paths.source = SOURCE_AUTO;
	vec_push(&request->targets.programs, selector);
	ask_for_packets(request, base);
}

void lookout_prepare(struct lookout *lookout, const struct request *base, enum probe_role role)
{
	struct request *request = &lookout->request;

	*lookout = (struct lookout){ .request = { .tasks = base->tasks, .paths = base->paths }, .owns_request = true };
	request->buffer_size = base->buffer_size;
	request->paths.followed = (string_vec){ 0 };
	request->paths.depth = 0;
	request->capture.errors.enabled = role == ROLE_FAILED_CALL || role == ROLE_SURVEY || role == ROLE_INSIDE ||
					  role == ROLE_TREE || role == ROLE_GLANCE;
	if (role != ROLE_INSIDE)
		request->paths.source = role == ROLE_GLANCE ? SOURCE_LBR : SOURCE_NONE;
	if (base->slow.is_given) {
		prepare_for_slowness(request, base, role);
	} else if (base->capture.tracks_packets) {
		prepare_for_journeys(request, base, role);
	} else if (role == ROLE_FAILED_CALL) {
		vec_push(&request->targets.syscalls, "*");
		vec_assign(&request->capture.errors.codes, &base->capture.errors.codes);
	} else if (role == ROLE_NETLINK_ACK) {
		ask_for_netlink_acks(request);
	} else if (role == ROLE_COMPLETION) {
		vec_push(&request->targets.tracepoints, "io_uring:io_uring_complete");
		vec_push(&request->capture.filters, "res < 0");
	} else if (role == ROLE_COMPLAINT) {
		ask_for_complaints(request);
	} else if (role == ROLE_KERNEL_LOG) {
		vec_push(&request->targets.tracepoints, "printk:console");
	} else if (role == ROLE_TREE) {
		request->tree_depth = base->tree_depth;
	} else if (role == ROLE_MOUNT_LOG) {
		ask_for_mount_log(request);
	} else if (role == ROLE_VERIFIER_LOG) {
		vec_push(&request->targets.kernel_functions, "bpf_verifier_vlog");
		vec_push(&request->capture.values, "str(log->kbuf)");
	}
	request->targets.surveys = role == ROLE_SURVEY;
}

struct error *lookout_begin(struct lookout *lookout, struct tracer *tracer, enum probe_role role)
{
	struct error *error = plan_make(&lookout->plan, tracer->commons.host, &lookout->request)
				      ?: tracer_add_hooks(tracer, &lookout->plan, &lookout->set);

	if (error) {
		lookout_free(lookout);
		return error;
	}
	return encode_milestone(tracer->provider.sink, &(struct milestone){ MILESTONE_ROLE, role, tracer->probe_ids });
}

struct error *lookout_end(struct lookout *lookout, struct tracer *tracer)
{
	struct error *error = lookout->set ? tracer_remove_hooks(tracer, lookout->set) : NULL;

	lookout_free(lookout);
	return error;
}

void lookout_free(struct lookout *lookout)
{
	plan_free(&lookout->plan);
	if (lookout->owns_request) {
		lookout->request.tasks = (struct task_filter){ 0 };
		request_free(&lookout->request);
	}
	*lookout = (struct lookout){ 0 };
}
