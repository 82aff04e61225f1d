/* Confines its reads to /usr with Landlock, then tries to read /etc/passwd. */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	const struct landlock_ruleset_attr reads = { .handled_access_fs = LANDLOCK_ACCESS_FS_READ_FILE };
	const struct landlock_path_beneath_attr usr = { LANDLOCK_ACCESS_FS_READ_FILE, open("/usr", O_PATH) };
	long rules = syscall(SYS_landlock_create_ruleset, &reads, sizeof(reads), 0);

	if (rules < 0 || syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &usr, 0) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_landlock_restrict_self, rules, 0))
		err(2, "Landlock");
	if (open("/etc/passwd", O_RDONLY) < 0)
		err(1, "/etc/passwd");
	return 0;
}
