#!/bin/sh
# Makes the built-in detector, its follower and its verifier. Run it again to resume. See docs/training.md.
#
#     models/make-default.sh VISEM_DIR WORK_DIR
set -eu
visem=$1 work=$2 root=$(dirname "$0")/..

python "$root/benchmarks/visem_pictures.py" "$visem" "$work/pictures"
set -- --data "$work/pictures" --species human --um-per-px 0.5
[ -d "$work/trained" ] ||
    vetcasa train --from "$root/models/start" --recipe built-in --hold-back 0 "$@" --out "$work/trained"
# Only the follower sees every frame, so pruning the detector would save little.
vetcasa export "$work/trained" --keep-macs 1 "$@" --out "$work/default"
