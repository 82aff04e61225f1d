#!/bin/bash
# Prints tests/unit/intel_events.h from the event lists of perf, in the source tree of a kernel:
#   scripts/intel_events.sh KERNEL_SOURCE >tests/unit/intel_events.h
set -euo pipefail
export LC_ALL=C
cd "${1:?usage: $0 KERNEL_SOURCE}/tools/perf/pmu-events/arch/x86"

# For each PMU: its name, and the codes for taken branches and for entries into the LBR.
events_in() {
	awk -F '"' '
		/^ *\{/ { unit = "cpu" }
		$2 == "EventCode" { code = substr($4, 3) }
		$2 == "EventName" { name = $4 }
		$2 == "UMask" { mask = $4 }
		$2 == "Unit" { unit = $4 }
		/^ *\}/ && name ~ /^BR_INST_RETIRED\.(NEAR_TAKEN|ALL_TAKEN_BRANCHES)$/ { taken[unit] = units[unit] = mask code }
		/^ *\}/ && name ~ /LBR_INSERTS/ { inserted[unit] = units[unit] = mask code }
		END {
			for (unit in units)
				print "\"" unit "\", " tolower((unit in taken ? taken[unit] : 0) ", " \
					(unit in inserted ? inserted[unit] : 0))
		}' "$1"/*.json | sort
}

echo "/* Made by scripts/intel_events.sh from perf's event lists: family, model, PMU, taken branches, LBR inserts. */"
echo "/* clang-format off */"
sed -nE 's/^GenuineIntel-([0-9]+)-([^-,]+)[^,]*,[^,]*,([^,]+),core$/\1 \2 \3/p' mapfile.csv |
	while read -r family models folder; do
		events=$(events_in "$folder")
		[ -n "$events" ] || continue
		for model in $(printf '%X\n' {1..255} | grep -xE "$models"); do
			while read -r event; do
				echo "{ $family, 0x${model,,}, $event },"
			done <<<"$events"
		done
	done | sort -uV
