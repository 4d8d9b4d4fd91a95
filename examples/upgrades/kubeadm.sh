#!/bin/sh
# A class's upgrade.script for workers and control-plane machines that kubeadm set up from Kubernetes' own deb or rpm
# packages. It is safe to run again after a failure.
set -eu
etc=${ETC_DIR:-/etc}
version=$DROVER_UPGRADE_VALUE

if [ "$DROVER_UPGRADE_KIND" != version ]; then
  echo "kubeadm takes only version=, not $DROVER_UPGRADE_TO" >&2
  exit 64
fi

# Each minor version has a package repository of its own.
for list in "$etc"/apt/sources.list.d/* "$etc"/yum.repos.d/*; do
  if [ -f "$list" ] && grep -q 'core:/stable:/v' "$list"; then
    sed -i "s|core:/stable:/v[0-9][0-9.]*|core:/stable:/v${version%.*}|g" "$list"
  fi
done

if command -v apt-get >/dev/null; then
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -q
  install_package() {
    apt-get install -qy --allow-change-held-packages -o DPkg::Lock::Timeout=300 -o DPkg::Options::=--force-confold \
      "$1=$version-*"
    apt-mark hold "$1"
  }
else
  install_package() { dnf install -y --refresh --setopt=disable_excludes=kubernetes "$1-$version-*"; }
fi

install_package kubeadm

# The first control-plane machine moves the cluster to the version. Every other machine follows it.
cluster_is_behind=false
if [ -f "$etc/kubernetes/manifests/kube-apiserver.yaml" ]; then
  configuration=$(kubectl --kubeconfig "$etc/kubernetes/admin.conf" -n kube-system get configmap kubeadm-config \
    -o 'jsonpath={.data.ClusterConfiguration}')
  printf '%s\n' "$configuration" | grep -qxF "kubernetesVersion: v$version" || cluster_is_behind=true
fi
if $cluster_is_behind; then kubeadm upgrade apply --yes "v$version"; else kubeadm upgrade node; fi

install_package kubelet
if command -v kubectl >/dev/null; then install_package kubectl; fi
systemctl daemon-reload
systemctl restart kubelet
