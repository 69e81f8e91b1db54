#!/bin/bash
# Installs, upgrades or removes the analyzer, with no network. docs/install.md is the manual.
set -euo pipefail
umask 022

usage() {
    cat <<'END'
usage: install.sh WHEELS [--config FILE] [--kiosk] [--python PROGRAM] [--root DIR]
       install.sh --selftest [--root DIR]
       install.sh --uninstall [--root DIR]

  WHEELS       a folder with the wheels of vetcasa and of all that it needs
  --config     the configuration for a first installation; an installed one is kept
  --kiosk      also start a full-screen browser at boot; needs cage and chromium
  --python     the interpreter; /usr/bin/python3 by default
  --root       a trial: install under this folder, and start nothing
  --selftest   stop the analyzer, test it and its devices, write a report here, and start it again
  --uninstall  remove the program, and keep the samples and the configuration
END
}

fail() {
    echo "install.sh: $*" >&2
    exit 2
}

here=$(dirname "$(realpath "$0")")
wheels='' given='' kiosk='' python=/usr/bin/python3 root='' action=install_release
while (($#)); do
    [[ $1 =~ ^--(config|python|root)$ && -z ${2:-} ]] && fail "$1 needs a value"
    case $1 in
        --config) given=$2 && shift ;;
        --python) python=$2 && shift ;;
        --root) root=$(realpath -m "$2") && shift ;;
        --kiosk) kiosk=yes ;;
        --selftest) action=selftest ;;
        --uninstall) action=uninstall ;;
        -h | --help) usage && exit ;;
        -*) fail "$1 is no option; see --help" ;;
        *) if [[ $wheels ]]; then fail "give one folder of wheels"; else wheels=$1; fi ;;
    esac
    shift
done
root=${root%/}
[[ $root || $EUID == 0 ]] || fail "it changes the system; run it with sudo"

home=$root/opt/vetcasa
config=$root/etc/vetcasa/vetcasa.toml
cache=$root/var/cache/vetcasa
kiosk_home=$root/var/lib/vetcasa-kiosk
link=$root/usr/local/bin/vetcasa
declare -A places=(
    [vetcasa.service]=etc/systemd/system/vetcasa.service
    [vetcasa-kiosk.service]=etc/systemd/system/vetcasa-kiosk.service
    [media-vetcasa.mount]=etc/systemd/system/media-vetcasa.mount
    [70-vetcasa.rules]=etc/udev/rules.d/70-vetcasa.rules
    [sysusers.conf]=etc/sysusers.d/vetcasa.conf
    [tmpfiles.conf]=etc/tmpfiles.d/vetcasa.conf
)

# What touches the running system is skipped in a trial.
live() { [[ $root ]] || "$@"; }
units() { systemctl ${root:+"--root=$root"} "$@"; }
id_in() { awk -F: -v name="$2" '$1 == name { print $3 }' "$root/etc/$1"; }
as_root() { ((EUID != 0)) || "$@"; }

as_service() {
    local become=()
    ((EUID != 0)) || become=(
        setpriv "--reuid=$uid" "--regid=$gid"
        "--groups=$(id_in group video),$(id_in group render),$(id_in group dialout)"
    )
    "${become[@]}" env --chdir=/ -i PATH=/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8 \
        HOME="$cache" XDG_CACHE_HOME="$cache" "$@"
}

check_request() {
    [[ $wheels ]] || fail "give the folder of wheels; see --help"
    ours=("$wheels"/vetcasa-*.whl)
    [[ -f ${ours[0]} ]] || fail "$wheels holds no wheel of vetcasa; see docs/install.md"
    ((${#ours[@]} == 1)) || fail "$wheels holds several wheels of vetcasa; keep one"
    [[ ! $given || -f $given ]] || fail "$given is not a file; check the path"
    [[ $given || -f $config ]] || fail "a first installation needs --config FILE; see configs/"
    for program in ${kiosk:+cage chromium}; do
        command -v "$program" >/dev/null || fail "--kiosk needs $program; install it first"
    done
}

make_user() {
    mkdir -p "$root/etc" "${cache%/*}" "${config%/*}"
    systemd-sysusers ${root:+"--root=$root"} - <"$here/sysusers.conf"
    uid=$(id_in passwd vetcasa) gid=$(id_in group vetcasa)
    mkdir -p "$cache"
    as_root chown "$uid:$gid" "$cache"
}

# The kiosk takes the desktop's place, so one that cannot start would leave a black screen.
check_kiosk() {
    local user group become=()
    user=$(id_in passwd vetcasa-kiosk) group=$(id_in group vetcasa-kiosk)
    ((EUID != 0)) || become=(setpriv "--reuid=$user" "--regid=$group" --clear-groups)
    local instead="leave out --kiosk, and open the screen in a browser; nothing was changed"
    [[ $(realpath "$(command -v chromium)") != */snap ]] ||
        fail "this chromium is a snap, which refuses the kiosk's user; $instead"
    mkdir -p "$kiosk_home"
    as_root chown "$user:$group" "$kiosk_home"
    "${become[@]}" env --chdir=/ -i PATH="$PATH" HOME="$kiosk_home" timeout 60 chromium --version ||
        fail "chromium does not run as the kiosk's user; $instead"
    compgen -G "$root/sys/class/drm/card*-*" >/dev/null ||
        fail "cage would find no display (a Jetson needs nvidia-drm with modeset=1); $instead"
}

build_release() {
    local shared=() extra=''
    # JetPack's TensorRT and OpenCV are system packages.
    [[ $(uname -r) != *tegra* ]] || shared=(--system-site-packages)
    [[ ! $(find "$wheels/" -maxdepth 1 -name 'cuda_bindings-*.whl') ]] || extra='[tensorrt]'
    "$python" -m venv "${shared[@]}" "$release" || fail "no environment; install python3-venv"
    "$release/bin/python" -m pip --isolated --disable-pip-version-check install --quiet \
        --no-cache-dir --no-index --find-links "$wheels" "${ours[0]}$extra" ||
        fail "$wheels lacks a wheel for this machine; nothing was changed"
    # So that uninstalling needs no checkout.
    cp "$here/install.sh" "$here/prepare.py" "$release/"
}

# The configuration may hold the screen's password. A first one counts only once it has passed.
prepare() {
    local tried=$config
    if [[ ! -f $config ]]; then
        tried=$config.new
        install -m 640 "$given" "$tried"
        as_root chgrp "$gid" "$tried"
    elif [[ $given ]] && ! cmp -s "$given" "$config"; then
        echo "Keeping $config; to change the configuration, edit that file."
    fi
    as_service "$release/bin/python" "$release/prepare.py" "$tried" ||
        fail "the new release failed its check, above; nothing was changed"
    [[ $tried == "$config" ]] || mv "$tried" "$config"
}

switch_over() {
    sync -f "$release" # it is switched off at the wall
    live quietly systemctl stop vetcasa.service
    ln -sfn "${release##*/}" "$home/next"
    trap - EXIT
    mv -T "$home/next" "$home/current"
    for name in "${!places[@]}"; do
        install -D -m 644 "$here/$name" "$root/${places[$name]}"
    done
    mkdir -p "${link%/*}"
    ln -sfn /opt/vetcasa/current/bin/vetcasa "$link"
    units enable vetcasa.service ${kiosk:+vetcasa-kiosk.service}
    sync -f "$home" "$root/etc"
}

quietly() { "$@" 2>/dev/null || true; }

start() {
    systemctl daemon-reload
    systemd-tmpfiles --create vetcasa.conf
    udevadm control --reload
    udevadm trigger --subsystem-match={tty,usb,block}
    systemctl start vetcasa.service || fail "it is installed, but did not start; see journalctl -u vetcasa"
    [[ ! $kiosk ]] || echo "The kiosk browser starts at the next boot."
}

# Each release is built and checked beside the one in use, so a failure leaves that one running.
install_release() {
    check_request
    mkdir -p "$home"
    exec {lock}<"$home"
    flock --nonblock "$lock" || fail "another installation is running; wait for it"
    release=$(mktemp -d "$home/release-XXXXXX")
    trap 'rm -rf "$release" "$config.new"' EXIT
    chmod 755 "$release"
    build_release
    make_user
    [[ ! $kiosk ]] || check_kiosk
    prepare
    switch_over
    find "$home" -maxdepth 1 -name 'release-*' ! -name "${release##*/}" -exec rm -rf {} +
    live start
    echo "Installed ${ours[0]##*/}. The configuration is $config."
}

# The service holds the camera and the serial port. What libraries print belongs in the report too.
selftest() {
    [[ -f $config && -e $home/current ]] || fail "vetcasa is not installed; see --help"
    uid=$(id_in passwd vetcasa) gid=$(id_in group vetcasa)
    local report=$PWD/vetcasa-selftest.txt status=0
    : >"$report" || fail "cannot write $report; run it in another folder"
    if [[ ! $root ]] && systemctl is-active --quiet vetcasa.service; then
        trap 'systemctl start --no-block vetcasa.service' EXIT
    fi
    live systemctl stop vetcasa.service
    as_service "$home/current/bin/python" -m vetcasa selftest --config "$config" --out /dev/null 2>&1 |
        tee "$report" || status=$?
    echo "The report is $report."
    return "$status"
}

# The user stays, since it owns the samples.
uninstall() {
    for unit in vetcasa-kiosk.service vetcasa.service media-vetcasa.mount; do
        live quietly systemctl stop "$unit"
        quietly units disable "$unit"
    done
    for name in "${!places[@]}"; do
        rm -f "$root/${places[$name]}"
    done
    rm -rf "$home" "$cache" "$link" "$kiosk_home"
    live systemctl daemon-reload
    echo "Removed. The samples stay in $root/var/lib/vetcasa, and the configuration in $config."
}

"$action"
