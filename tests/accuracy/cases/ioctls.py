from ..case import Case, at

CASES = [
    Case("odd-sector-size", "EINVAL", "losetup --sector-size 1000 $disk",
         at("include/linux/blkdev.h", "blk_validate_block_size", "!is_power_of_2(bsize)"),
         at("block/blk-settings.c", "blk_validate_limits", "if (blk_validate_block_size("),
         setup="loop_disk"),
]
