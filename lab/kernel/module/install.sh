#!/bin/sh
# Runs inside the new root file system: builds the lab's module, the initrd and the users.
set -eu
release=$(ls /lib/modules)
make -s -C "/lib/modules/$release/build" M=/usr/src/labnic modules
install -D -m 644 /usr/src/labnic/labnic.ko "/lib/modules/$release/extra/labnic.ko"
depmod "$release"

# No udev and no shell in this initrd: it is what keeps an emulated boot short.
mktirfs -o /boot/lab-initrd -m no -M no --include-modules=virtio_pci,virtio_blk,crc32c_generic,ext4 "$release"
cp "/boot/vmlinuz-$release" /boot/lab-kernel

useradd --create-home --password '*' admin
useradd --create-home --password '*' visitor
rm -f /etc/hostname /etc/resolv.conf /etc/ssh/ssh_host_*
systemd-machine-id-setup
systemctl mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service \
    fstrim.timer getty.target systemd-logind.service systemd-pstore.service systemd-random-seed.service \
    systemd-tmpfiles-clean.timer systemd-binfmt.service proc-sys-fs-binfmt_misc.automount dev-hugepages.mount \
    dev-mqueue.mount sys-kernel-tracing.mount sys-fs-fuse-connections.mount systemd-update-utmp.service \
    systemd-update-utmp-runlevel.service modprobe@drm.service modprobe@efi_pstore.service modprobe@fuse.service \
    modprobe@dm_mod.service modprobe@loop.service
