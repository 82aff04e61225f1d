#include "investigate/gauges.h"

#include "analyze/cause/chain.h"
#include "base/text.h"
#include "host/kernel/types.h"

#define STEPS_MAX 5

/*
 * From a struct to the name of what it stands for. A step is "struct.member", and a pointer is followed. One that
 * begins with a minus goes from that member back to its struct.
 */
static const struct way {
	enum object_kind kind;
	const char *steps[STEPS_MAX];
} ways[] = {
	{ OBJECT_FILE, { "dentry.d_name", "qstr.name" } },
	{ OBJECT_FILE, { "path.dentry", "dentry.d_name", "qstr.name" } },
	{ OBJECT_FILE, { "file.f_path", "path.dentry", "dentry.d_name", "qstr.name" } },
	{ OBJECT_FILE, { "nameidata.path", "path.dentry", "dentry.d_name", "qstr.name" } },
	{ OBJECT_FILE, { "inode.i_dentry", "hlist_head.first", "-dentry.d_alias", "dentry.d_name", "qstr.name" } },
	{ OBJECT_FILE, { "inode.i_dentry", "hlist_head.first", "-dentry.d_u", "dentry.d_name", "qstr.name" } },
	{ OBJECT_DEVICE, { "net_device.name" } },
	{ OBJECT_DEVICE, { "block_device.bd_disk", "gendisk.disk_name" } },
	{ OBJECT_MOUNT, { "mount.mnt_mountpoint", "dentry.d_name", "qstr.name" } },
	{ OBJECT_MOUNT, { "vfsmount.", "-mount.mnt", "mount.mnt_mountpoint", "dentry.d_name", "qstr.name" } },
	{ OBJECT_FILE_SYSTEM, { "super_block.s_id" } },
	{ OBJECT_FILE_SYSTEM, { "fs_context.fs_type", "file_system_type.name" } },
	{ OBJECT_SOCKET, { "sock." } },
	{ OBJECT_SOCKET, { "socket.sk" } },
};

static bool find_step(struct host *host, const char *step, struct member *member)
{
	const char *dot = strchr(step, '.');
	cleanup_free char *name = xasprintf("struct %.*s", (int)(dot - step), step);
	const struct type *owner = kernel_type(host, name);

	*member = (struct member){ .type = owner };
	return owner && (!dot[1] || type_find_member(owner, dot + 1, member));
}

static bool add_socket_words(struct host *host, struct gauge_object *object)
{
	static const char *const members[OBJECT_WORDS] = {
		[SOCKET_FAMILY] = "sock_common.skc_family",	    [SOCKET_PORT] = "sock_common.skc_num",
		[SOCKET_PEER_PORT] = "sock_common.skc_dport",	    [SOCKET_ADDRESSES] = "sock_common.skc_daddr",
		[SOCKET_ADDRESS6] = "sock_common.skc_v6_rcv_saddr", [SOCKET_PEER_ADDRESS6] = "sock_common.skc_v6_daddr",
	};
	struct member member = { 0 };

	for (size_t i = 0; i < OBJECT_WORDS; i++) {
		member.bit_offset += 64;
		if (members[i] && !find_step(host, members[i], &member))
			return false;
		object->words[i] = (int32_t)member.bit_offset / 8;
	}
	return true;
}

/* False if this kernel lacks one of the members. */
static bool follow_way(struct host *host, const struct way *way, struct gauge_object *object)
{
	int32_t offset = 0;

	object->kind = way->kind;
	object->hop_count = 0;
	for (size_t i = 0; i < STEPS_MAX && way->steps[i]; i++) {
		bool goes_back = *way->steps[i] == '-';
		struct member member;

		if (!find_step(host, way->steps[i] + goes_back, &member))
			return false;
		offset += (goes_back ? -1 : 1) * (int32_t)member.bit_offset / 8;
		if (member.type->kind == TYPE_POINTER && !goes_back) {
			object->hops[object->hop_count++] = offset;
			offset = 0;
		}
	}
	object->words[0] = offset;
	return way->kind != OBJECT_SOCKET || add_socket_words(host, object);
}

static void add_object(struct host *host, const struct gauge_wish *wish, struct gauge *gauge)
{
	cleanup_free char *start = xasprintf("%s.", wish->object->tag ?: "");

	for (size_t i = 0; i < gauge->object_count; i++)
		if (gauge->objects[i].holder == wish->holder)
			return;
	for (size_t i = 0; i < COUNT_OF(ways) && gauge->object_count < GAUGE_OBJECTS; i++) {
		struct gauge_object *object = &gauge->objects[gauge->object_count];

		if (starts_with(ways[i].steps[0], start) && follow_way(host, &ways[i], object)) {
			object->holder = wish->holder;
			gauge->object_count++;
			return;
		}
	}
}

void gauges_plan(struct host *host, const gauge_wish_vec *wishes, u64_vec *gauged, gauge_vec *gauges)
{
	vec_each (first, wishes) {
		struct gauge gauge = { .location = first->location };
		bool wants_values = false;

		if (addresses_hold(gauged, first->location))
			continue;
		vec_each (wish, wishes) {
			if (wish->location != first->location)
				continue;
			wants_values |= !wish->object;
			if (wish->object && !location_object(wish->location))
				add_object(host, wish, &gauge);
		}
		if (!wants_values && !gauge.object_count)
			continue;
		vec_push(gauged, gauge.location);
		vec_push(gauges, gauge);
	}
}
