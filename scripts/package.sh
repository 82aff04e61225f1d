# shellcheck shell=bash
# ./dev package: one release build gives the Debian package and the static binary. See docs/install.md.

PACKAGE_OUT=build-package
PACKAGE_CLONE=$PACKAGE_OUT/work/clone
PACKAGE_BUILD=$PACKAGE_CLONE/build

# Building from a clone leaves out what git ignores. The commit is made in a repository of its own, so that edits
# count before they are committed, and a second run compiles only what changed.
# clone_working_tree DIRECTORY
clone_working_tree() (
    local clone=$1 origin=$PWD/$PACKAGE_OUT/work/origin.git
    export GIT_CONFIG_GLOBAL=/dev/null
    # shellcheck disable=SC2046 # a list of names
    unset $(git rev-parse --local-env-vars)
    mkdir -p "${origin%/*}"
    [ -d "$origin" ] || git init -q --bare -b main "$origin"
    git --git-dir="$origin" --work-tree=. add -A
    git --git-dir="$origin" --work-tree=. -c user.name=lbrtrace -c user.email= commit -q --allow-empty -m Snapshot
    [ -d "$clone" ] || git clone -q "file://$origin" "$clone"
    git -C "$clone" fetch -q "file://$origin" main
    git -C "$clone" reset -q --hard FETCH_HEAD
)

# With Debian's hardening flags. The static link warns of NSS functions, which src/expr/pcap.c confines to files.
build_release() (
    cd $PACKAGE_CLONE || exit
    eval "$(DEB_BUILD_MAINT_OPTIONS=hardening=+all DEB_CFLAGS_MAINT_STRIP=-g dpkg-buildflags --export=sh)"
    configure build --prefix=/usr --buildtype=plain -Dstatic=true
    quietly ninja -C build -j "$(nproc)" --quiet
)

strip_binary() { strip --remove-section=.comment --remove-section=.note "$@"; }

# debian_changelog VERSION
debian_changelog() {
    cat <<END
lbrtrace ($1) unstable; urgency=medium

  * Version $1.

 -- $(sed -n 's/^Maintainer: //p' packaging/debian/control)  $(date -uR -d "@$SOURCE_DATE_EPOCH")
END
}

# make_deb VERSION: dpkg's tools want to run beside a folder named debian.
make_deb() (
    local top=$PWD work=$PWD/$PACKAGE_OUT/work/deb
    local root=$work/debian/tmp
    local doc=$root/usr/share/doc/lbrtrace
    umask 022
    rm -rf "$work"
    mkdir -p "$root/DEBIAN" "$doc/docs"
    cp packaging/debian/control "$work/debian/"
    debian_changelog "$1" >"$work/debian/changelog"

    quietly meson install -C $PACKAGE_BUILD --no-rebuild --destdir "$root"
    strip_binary "$root/usr/bin/lbrtrace"
    install -m 644 LICENSE "$doc/copyright"
    install -m 644 README.md "$work/debian/changelog" "$doc/"
    install -m 644 docs/*.* "$doc/docs/"
    gzip -9nr "$doc/changelog" "$root/usr/share/man"

    cd "$work" || exit
    quietly dpkg-shlibdeps "$root/usr/bin/lbrtrace"
    dpkg-gencontrol
    (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    quietly dpkg-deb --root-owner-group --build "$root" "$top/$PACKAGE_OUT"
)

# The Debian packages that own the archives of the static link.
linked_packages() {
    sed -n 's/^LOAD \(\/.*\.a\)$/\1/p' $PACKAGE_BUILD/lbrtrace-static.map | xargs realpath | xargs dpkg-query -S |
        cut -d : -f 1 | sort -u
}

static_licences() {
    local packages file notices=()
    mapfile -t packages < <(linked_packages)
    for file in "${packages[@]}"; do notices+=("/usr/share/doc/$file/copyright"); done
    cat LICENSE - <<END

The static binary also holds code from the Debian packages below, whose notices and licences follow.
"apt-get source SOURCE=VERSION" fetches the source of each. To link lbrtrace with a changed library, install that
library and run "./dev package" in lbrtrace's source.

END
    dpkg-query -W -f '${Package;-22}${source:Package}=${source:Version}\n' "${packages[@]}"
    echo
    tail -v -n +1 "${notices[@]}" /usr/share/common-licenses/{GPL-2,GPL-3,LGPL-2.1,LGPL-3}
}

package() {
    local version
    need_apt "build the packages"
    need build package
    mkdir -p $PACKAGE_OUT/work
    rm -f $PACKAGE_OUT/lbrtrace*
    export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
    clone_working_tree $PACKAGE_CLONE
    build_release
    version=$($PACKAGE_BUILD/lbrtrace --version)
    make_deb "${version#lbrtrace }"
    strip_binary -o $PACKAGE_OUT/lbrtrace $PACKAGE_BUILD/packaging/lbrtrace-static
    static_licences >$PACKAGE_OUT/lbrtrace.licences
    ls -1 $PACKAGE_OUT/lbrtrace*
}
