#!/bin/sh
# A class's upgrade.script for a Kubernetes that comes as a snap. It is safe to run again after a failure.
set -eu
name=k8s # or microk8s

case $DROVER_UPGRADE_KIND in
  channel) snap refresh "$name" --amend --channel="$DROVER_UPGRADE_VALUE" ;;
  revision) snap refresh "$name" --amend --revision="$DROVER_UPGRADE_VALUE" ;;
  localPath) snap install --classic --dangerous "$DROVER_UPGRADE_VALUE" ;;
  *)
    echo "a snap takes channel=, revision= or localPath=, not $DROVER_UPGRADE_TO" >&2
    exit 64
    ;;
esac

# These requests name no version for Drover to look for, and a Node stays Ready for a while after its kubelet dies.
curl -fsS --noproxy '*' --retry 60 --retry-delay 2 --retry-connrefused http://127.0.0.1:10248/healthz
