// POSIX shell, for hosts that kubeadm set up. Every path starts at $DROVER_ROOT, which a real host does not set.

/** The exit code of a host whose member runs and cannot commit. */
export const NO_QUORUM = 3;

export const PRELUDE = `#!/bin/sh
set -euf
root=$(printenv DROVER_ROOT || true)
fail() {
  echo "drover: $*"
  exit 1
}
`;

/**
 * Ids stay text throughout, since they have 64 bits. Without an etcdctl on the host, the one in etcd's container is
 * run, directly, since that image has no shell.
 */
const MEMBERS = String.raw`
manifest=$root/etc/kubernetes/manifests/etcd.yaml
pki=$root/etc/kubernetes/pki/etcd
[ -r "$manifest" ] || fail "this host has no $manifest, so it runs no etcd of kubeadm's"
own=$(sed -n 's/^ *- --advertise-client-urls=\([^, ]*\).*/\1/p' "$manifest")

if command -v etcdctl >/dev/null; then
  client=etcdctl
else
  command -v crictl >/dev/null || fail "this host has neither etcdctl nor crictl"
  container=$(crictl ps -q --name '^etcd$' --label io.kubernetes.pod.namespace=kube-system 2>/dev/null | head -n 1)
  [ -n "$container" ] || fail "no etcd container runs on this host"
  client="crictl exec $container etcdctl"
fi

at() {
  url=$1
  shift
  ETCDCTL_API=3 $client --endpoints "$url" --dial-timeout 2s --command-timeout 3s --cacert "$pki/ca.crt" \
    --cert "$pki/healthcheck-client.crt" --key "$pki/healthcheck-client.key" "$@" </dev/null
}

ids_in() {
  for number in $(echo "$2" | sed -n "s/^\"$1\" : \([1-9][0-9]*\)$/\1/p"); do printf '%x\n' "$number"; done
}

# A member that can commit has also caught up, so its list is the cluster's.
survey() {
  if ! at "$own" endpoint health >/dev/null 2>&1; then
    status=$(at "$own" endpoint status -w fields 2>&1) || fail "this host's member does not answer: $(echo "$status" | tail -n 1)"
    [ -z "$(ids_in Leader "$status")" ] || fail "this host's member is unhealthy"
    echo "drover: this host's member has no leader"
    exit ${NO_QUORUM}
  fi
  list=$(at "$own" member list -w simple 2>/dev/null) || fail "the members cannot be listed"
  list=$(echo "$list" | sed 's/, /|/g')
  self=$(echo "$list" | grep -F -e "|$own|" -e "|$own," | cut -d '|' -f 1)
  voters=$(echo "$list" | grep -v '|true$' | cut -d '|' -f 5 | cut -d , -f 1 | grep . | paste -s -d ,)
  answering=$(at "$voters" endpoint health 2>&1 | sed -n 's/ is healthy.*//p' | paste -s -d ,)
  [ -n "$answering" ] || fail "no member is healthy"
  status=$(at "$answering" endpoint status -w fields 2>/dev/null || true)
  sound=$(ids_in MemberID "$status")
  leader=$(ids_in Leader "$status" | head -n 1)
  members=$(echo "$list" | while IFS='|' read -r id _ name peers _ learner; do
    role=voter health=unhealthy rank=follower
    [ "$learner" != true ] || role=learner
    [ "$id" != "$leader" ] || rank=leader
    if echo "$sound" | grep -qx "$id"; then health=healthy; fi
    echo "drover-member $id $role $health $rank $peers $name"
  done)
}

report() {
  echo "$members"
  echo "drover-members $(echo "$members" | grep -c .)"
}
`;

export const OBSERVE = `${PRELUDE}${MEMBERS}
survey
report
`;

/**
 * A command may arrive late, so the host checks again, a moment before it acts, all that the decision rested on: the
 * members are DROVER_MEMBERS, and without DROVER_MEMBER a quorum and DROVER_FLOOR healthy voters remain.
 */
export const REMOVE = String.raw`${PRELUDE}${MEMBERS}
survey
if ! echo "$members" | grep -q "^drover-member $DROVER_MEMBER "; then
  report
  exit
fi
[ "$self" != "$DROVER_MEMBER" ] || fail "a member is removed through another"
[ "$(echo "$members" | cut -d ' ' -f 2 | sort)" = "$(printf '%s\n' $DROVER_MEMBERS | sort)" ] ||
  fail "the members have changed since the removal was decided"

others=$(echo "$members" | grep -v "^drover-member $DROVER_MEMBER ")
if echo "$others" | grep -q '^[^ ]* [^ ]* learner '; then fail "another member is still a learner"; fi
remaining=$(echo "$others" | grep -c .)
healthy=$(echo "$others" | grep -c '^[^ ]* [^ ]* voter healthy ' || true)
[ $((2 * healthy)) -gt "$remaining" ] && [ "$healthy" -ge "$DROVER_FLOOR" ] ||
  fail "only $healthy of the $remaining members that would remain are healthy"

# Only the leader itself can hand over.
if [ "$leader" = "$DROVER_MEMBER" ]; then
  at "$(echo "$list" | grep "^$leader|" | cut -d '|' -f 5 | cut -d , -f 1)" move-leader "$self" 2>&1 ||
    fail "the leadership cannot be moved"
fi
at "$own" member remove "$DROVER_MEMBER" 2>&1 || fail "etcd did not remove $DROVER_MEMBER"
survey
report
`;
