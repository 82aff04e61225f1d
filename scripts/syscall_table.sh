#!/bin/bash
# Prints src/arch/x86/syscall_table.c from the source tree of a kernel:
#   scripts/syscall_table.sh ~/.cache/lbrtrace-rig/newest/usr/src/linux-source-* >src/arch/x86/syscall_table.c
set -euo pipefail
export LC_ALL=C
cd "${1:?usage: $0 KERNEL_SOURCE}"

# One line for each definition: FUNCTION,TYPE,NAME,... Those of x86 come last, to replace the generic ones.
definitions() {
	local file
	for file in $(grep -rlE '^SYSCALL_DEFINE[0-6]' --include='*.c' \
		block drivers/char fs io_uring ipc kernel mm net security | sort) \
		$(grep -rlE '^SYSCALL_DEFINE[0-6]' --include='*.c' arch/x86/kernel | sort); do
		awk '/^SYSCALL_DEFINE[0-6]/ { text = ""; open = 1 }
			open { text = text " " $0 }
			open && /\)/ { print text; open = 0 }' "$file"
	done | sed -E 's/^[^(]*\(//; s/\).*//; s/\b__user\b//g; s/\s+/ /g; s/ ?, ?/,/g; s/ ?\* ?/*/g; s/^ | $//g'
}

cat <<'END'
/* Made by scripts/syscall_table.sh. match/syscall_list.c adds what the running kernel knows better. */
#include "arch/x86/x86.h"

/* clang-format off */
const struct syscall syscall_table[] = {
END
definitions | awk '
	function declared(definition,    word, count, i, type, text) {
		count = split(definition, word, ",")
		# Only newer kernels have more than three parameters here, and they say so themselves.
		if (word[1] == "bpf")
			count = 7
		for (i = 2; i < count; i += 2) {
			type = word[i]
			# The kernel takes it as a word, which would show -1 as a huge number.
			if (word[1] == "mmap" && word[i + 1] == "fd")
				type = "int"
			sub(/\*/, " *", type)
			gsub(/const\*/, "const *", type)
			sub(/^_/, "", word[i + 1])
			text = text (i > 2 ? ", " : "") type (type ~ /\*$/ ? "" : " ") word[i + 1]
		}
		return "\"" text "\""
	}
	FILENAME == "-" {
		name = substr($0, 1, index($0 ",", ",") - 1)
		# Other architectures order the parameters of clone differently.
		if (name != "clone" || $0 ~ /newsp,int\*,parent_tidptr,int\*,child_tidptr/)
			parameters[name] = declared($0)
		next
	}
	!/^[0-9]/ { next }
	FILENAME ~ /_32/ { number32[$3] = $1; next }
	$2 != "64" { number_x32[$3] = $1 }
	$2 != "x32" { numbers[++count] = $1; names[count] = $3; functions[count] = substr($4, 5) }
	END {
		for (i = 1; i <= count; i++) {
			name = names[i]
			defined = functions[i] in parameters && functions[i] != "ni_syscall"
			printf "\t{ %d, %d, %d, \"%s\", %s, %s },\n", numbers[i],
				(name in number32 ? number32[name] : -1), (name in number_x32 ? number_x32[name] : -1), name,
				(defined && functions[i] != name ? "\"" functions[i] "\"" : "NULL"),
				(defined ? parameters[functions[i]] : "NULL")
		}
	}' - arch/x86/entry/syscalls/syscall_32.tbl arch/x86/entry/syscalls/syscall_64.tbl
cat <<'END'
};
/* clang-format on */

const size_t syscall_table_count = COUNT_OF(syscall_table);
END
