import { DriverError } from "../../contract.ts";

export const MAX_OUTPUT = 16_000;
/** How long a script that has run out of time may take to obey SIGTERM. */
export const KILL_AFTER_SECONDS = 10;

const VARIABLE = /^[A-Za-z_][A-Za-z0-9_]*$/;
const VERDICT = /^drover-exit-code: (\d+)\n?/m;

/**
 * It needs coreutils and util-linux. The run has a session of its own, so it outlives an agent that restarts or gives
 * up, and it holds two locks: the key's, on which a twin waits, and the script's, on which another key waits. The
 * script gets neither, or a daemon that it starts would hold them for good.
 *
 * SSM keeps only the start of the output, so the wrapper prints the end. The agent takes 194 for "reboot and run this
 * again" and 168 for success, and gives a wrapper that it kills a code too: so only the verdict line counts.
 */
const BODY = String.raw`
set -fu
root=$(printenv DROVER_STATE_DIR || echo /var/lib/drover/commands)
run=$root/run-$key
mask=$(umask)
umask 077
verdict() {
  echo "drover-exit-code: $1" >&2
  case $1 in 168 | 194) exit 1 ;; *) exit "$1" ;; esac
}
for tool in base64 flock setsid timeout; do
  command -v $tool >/dev/null || { echo "drover: this host has no $tool"; verdict 127; }
done
mkdir -p "$run" 2>&1 && touch "$run/lock" 2>&1 || verdict 126
exec 9>>"$run/lock"
flock 9 || exit 1

if [ ! -e "$run/started" ]; then
  exec 8>>"$root/script-$(printf %s "$script" | cksum | cut -d ' ' -f 1)"
  flock 8 || exit 1
  printf %s "$script" | base64 -d >"$run/script" && touch "$run/started" "$run/output" || verdict 126
  sync "$run/started" "$run" 2>/dev/null
  set -- "HOME=$(printenv HOME || echo /root)"
  for variable in $variables; do
    variable=$(printf %s "$variable" | base64 -d && echo .)
    set -- "$@" "${"$"}{variable%.}"
  done
  shell=$(sed -n '1s/^#!//p' "$run/script")
  [ -n "$shell" ] || shell=/bin/sh
  setsid sh -c '
    run=$1 seconds=$2 mask=$3
    shift 3
    timeout -k ${KILL_AFTER_SECONDS} "$seconds" sh -c "umask $mask; exec env \"\$@\" 8>&- 9>&-" sh "$@"
    code=$?
    [ $code != 124 ] || echo "drover: the script may take $seconds seconds, and was stopped"
    echo $code >"$run/code.new" && mv "$run/code.new" "$run/code" && sync "$run/code" "$run" 2>/dev/null
  ' sh "$run" "$seconds" "$mask" "$@" $shell "$run/script" </dev/null >>"$run/output" 2>&1 &
  exec 8>&- 9>&-
  flock "$run/lock" true || exit 1
  find "$root" -maxdepth 1 -name 'run-*' -mtime +30 -exec rm -rf {} + 2>/dev/null
fi

tail -c ${MAX_OUTPUT} "$run/output"
[ -s "$run/code" ] || { echo "drover: the script was cut short, as by a reboot"; verdict 125; }
verdict "$(cat "$run/code")"
`;

const base64 = (text: string): string => Buffer.from(text).toString("base64");

export interface Wrapped {
  /** Letters, digits and dashes. */
  key: string;
  script: string;
  variables: Record<string, string>;
  timeoutSeconds: number;
}

/**
 * The shell text that runs a script once per key, and reports that run however often it is itself run. All that is the
 * user's travels in base64, where neither the shell nor SSM's `{{ }}` reads it. The host keeps its records in
 * `$DROVER_STATE_DIR`, or else in /var/lib/drover/commands.
 */
export function wrap({ key, script, variables, timeoutSeconds }: Wrapped): string {
  const pairs = Object.entries(variables).map(([name, value]) => {
    if (VARIABLE.test(name) && !value.includes("\0")) return base64(`${name}=${value}`);
    throw new DriverError("InvalidArgument", `${JSON.stringify(name)} cannot be passed as an environment variable`);
  });
  return [
    "#!/bin/sh",
    `key=${key}`,
    `seconds=${Math.ceil(timeoutSeconds)}`,
    `variables='${pairs.join(" ")}'`,
    `script='${base64(script.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n"))}'`,
    BODY,
  ].join("\n");
}

/** The script's exit code, from the wrapper's standard error. There is none if the wrapper did not see the run end. */
export function exitCodeIn(standardError: string): number | undefined {
  const code = VERDICT.exec(standardError)?.[1];
  return code === undefined ? undefined : Number(code);
}
