#include "render/number.h"

void put_count(struct buffer *out, uint64_t count)
{
	uint64_t scale = 1;

	while (count / scale >= 1000)
		scale *= 1000;
	put_unsigned(out, count / scale);
	while (scale /= 1000) {
		put_char(out, ',');
		put_zero_padded(out, count / scale % 1000, 3);
	}
}

void put_share(struct buffer *out, uint64_t part, uint64_t whole)
{
	if (!whole)
		return;
	if (!part || part >= whole)
		put_text(out, part ? "100%" : "0%");
	else if (part < whole / 1000)
		put_text(out, "<0.1%");
	else
		put_format(out, "%.1f%%", MIN(100.0 * (double)part / (double)whole, 99.9));
}

void put_bytes_amount(struct buffer *out, uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	size_t unit = bytes ? (63 - __builtin_clzll(bytes)) / 10 : 0;
	double scaled = (double)bytes / (double)(UINT64_C(1) << 10 * unit);

	put_format(out, "%.*g%s", scaled >= 999.5 ? 4 : 3, scaled, units[unit]);
}

void put_hex_bytes(struct buffer *out, const uint8_t *bytes, size_t size, const char *separator)
{
	for (size_t i = 0; i < size; i++) {
		put_text(out, i ? separator : "");
		put_char(out, "0123456789abcdef"[bytes[i] >> 4]);
		put_char(out, "0123456789abcdef"[bytes[i] & 15]);
	}
}
