/* Adds a call to its row. See abi/stat.h. */
#pragma once

#include "abi/stat.h"
#include "bpf/template.h"

/* Each failed attempt means that another CPU has just raised the value. */
#define RAISE_ATTEMPTS 16

static __always_inline void raise_to(__u64 *kept, __u64 value)
{
	__u64 seen = *(volatile __u64 *)kept;

	for (int attempt = 0; attempt < RAISE_ATTEMPTS && seen < value; attempt++) {
		__u64 found = __sync_val_compare_and_swap(kept, seen, value);

		if (found == seen)
			break;
		seen = found;
	}
}

/* Without branches, which would give the verifier 64 paths to follow. */
static __always_inline __u64 bucket_of(__u64 magnitude)
{
	__u64 shift = 0, rest = magnitude >> SUB_BUCKET_BITS;

#pragma unroll
	for (int step = 32; step; step /= 2) {
		__u64 above = -(rest >> step);

		pin(above);
		above = (above >> 63) * step;
		rest >>= above;
		shift += above;
	}
	return (shift << SUB_BUCKET_BITS) + (magnitude >> shift);
}

static __always_inline void measure_add(struct stat_row *row, __u64 setting, const struct stat_area *area, int index)
{
	struct stat_measure *measure = (void *)row + (setting >> MEASURE_OFFSET_SHIFT);
	__u64 value = area->values[index], bias = setting & MEASURE_SIGNED ? SIGN_BIAS : 0, bucket;
	bool negative = value & bias;

	if (area->unreadable >> index & 1) {
		__sync_fetch_and_add(&measure->unreadable, 1);
		return;
	}
	__sync_fetch_and_add(&measure->sum, value);
	raise_to(&measure->maximum, value ^ bias);
	raise_to(&measure->inverted_minimum, ~(value ^ bias));
	if (!(setting & MEASURE_HISTOGRAM))
		return;
	bucket = bucket_of(negative ? -value : value);
	pin(bucket);
	if (bucket < BUCKETS_PER_SIGN)
		__sync_fetch_and_add(&measure->buckets[bucket + (negative ? BUCKETS_PER_SIGN : 0)], 1);
}

/* 0 if there is no room. Of two CPUs that bring a new key at once, one wastes a row. */
static __always_inline __u32 row_for_key(const struct stat_key *key, __u32 epoch)
{
	__u32 *known = bpf_map_lookup_elem(MAP(MAP_KEYS), key), row;

	if (known)
		return *known;
	if (STATE->rows_taken[epoch] >= SETTING(SET_ROWS))
		return 0;
	row = __sync_fetch_and_add(&STATE->rows_taken[epoch], 1);
	if (row >= SETTING(SET_ROWS))
		return 0;
	bpf_map_update_elem(MAP(MAP_KEYS), key, &row, BPF_NOEXIST);
	known = bpf_map_lookup_elem(MAP(MAP_KEYS), key);
	return known ? *known : 0;
}

/* Calls come in runs of one key, so each CPU remembers the last. An interrupt may do the same in the middle of this. */
static __always_inline __u32 row_for_likely_key(const struct stat_key *key, __u32 epoch)
{
	__u64 words = (SETTING(SET_AREA_SIZE) - __builtin_offsetof(struct stat_area, key)) / 8, difference = 0, version,
	      row;
	struct cpu_slot *slot = this_cpu_slot();
	const __u64 *wanted = (const __u64 *)key;

	if (words > RECENT_KEY_WORDS)
		return row_for_key(key, epoch);
	version = *(volatile __u64 *)&slot->recent_version;
	keep_order();
#pragma unroll
	for (__u64 i = 0; i < RECENT_KEY_WORDS; i++)
		if (i < words)
			difference |= slot->recent_key[i] ^ wanted[i];
	row = slot->recent_row;
	keep_order();
	if (!(difference | (version & 1) | (version ^ *(volatile __u64 *)&slot->recent_version)))
		return row;
	row = row_for_key(key, epoch);
	if (version & 1 || __sync_val_compare_and_swap(&slot->recent_version, version, version + 1) != version)
		return row;
#pragma unroll
	for (__u64 i = 0; i < RECENT_KEY_WORDS; i++)
		if (i < words)
			slot->recent_key[i] = wanted[i];
	slot->recent_row = row;
	keep_order();
	slot->recent_version = version + 2;
	return row;
}

/* A race here only lets through a call more than needed. */
static __always_inline bool is_among_slowest(struct stat_row *row, __u64 rank)
{
	__u64 *least = &row->slowest[0];

	for (int i = 1; i < EXEMPLARS_PER_ROW; i++)
		if (row->slowest[i] < *least)
			least = &row->slowest[i];
	if (rank <= *least)
		return false;
	*least = rank;
	return true;
}

/* Returns whether the call is to be reported as well. */
static __always_inline bool aggregate(struct call_record *call, __u64 payload_size)
{
	struct stat_area *area = (void *)(call + 1) + payload_size - SETTING(SET_AREA_SIZE);
	__u32 epoch, index = 0;
	struct stat_row *row;

	if (!SETTING(SET_AREA_SIZE))
		return true;
	area->key = (struct stat_key){ call->probe, STATE->epoch };
	epoch = area->key.epoch & 1;
	if (SETTING(SET_AREA_SIZE) > sizeof(*area)) {
		index = row_for_likely_key(&area->key, epoch);
		area->is_other = !index;
	}
	index = (index ?: call->probe) + epoch * SETTING(SET_ROWS);
	row = bpf_map_lookup_elem(MAP(MAP_ROWS), &index);
	if (!row)
		return false;
	__sync_fetch_and_add(&row->count, 1);
	if (area->failed)
		__sync_fetch_and_add(&row->errors, 1);
	if (SETTING(SET_MEASURE))
		measure_add(row, SETTING(SET_MEASURE), area, 0);
	if (SETTING(SET_MEASURE + 1))
		measure_add(row, SETTING(SET_MEASURE + 1), area, 1);
	if (SETTING(SET_MEASURE + 2))
		measure_add(row, SETTING(SET_MEASURE + 2), area, 2);
	if (SETTING(SET_MEASURE + 3))
		measure_add(row, SETTING(SET_MEASURE + 3), area, 3);
	return SETTING(SET_EXEMPLARS) && !(area->unreadable & 1) &&
	       is_among_slowest(row, area->values[0] ^ (SETTING(SET_MEASURE) & MEASURE_SIGNED ? SIGN_BIAS : 0));
}
