"""What can be trusted on each kind of file system."""

from teaqueue import system
from teaqueue.core.fields import Fields

_LOCAL = (
    *("bcachefs", "btrfs", "erofs", "exfat", "ext2", "ext3", "ext4", "f2fs", "hfsplus", "jfs", "nilfs2"),
    *("ntfs3", "overlay", "ramfs", "reiserfs", "rootfs", "squashfs", "tmpfs", "ubifs", "vfat", "xfs", "zfs"),
)
_GO_BETWEENS = ("fuse", "9p", "virtiofs", "vboxsf", "vmhgfs", "prl_fs", "fakeowner")


class Trust(Fields):
    is_local: bool  # Every open goes through this kernel's view of the file, so a lease sees all writers.
    # No program stands in between, so locks and inode numbers are the same through every mount.
    is_direct: bool


def trust_in(descriptor: int) -> Trust:
    kind = system.file_system_of(descriptor)
    return Trust(is_local=kind in _LOCAL, is_direct=not (kind or "").startswith(_GO_BETWEENS))
