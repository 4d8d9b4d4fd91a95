import { renderUserData } from "../../../lib/bootstrap/index.ts";

export const ca = `-----BEGIN CERTIFICATE-----
MIIBgjCCASegAwIBAgIUVJEG5wztadZhJA4MgDp1xZLa4gEwCgYIKoZIzj0EAwIw
FTETMBEGA1UEAwwKa3ViZXJuZXRlczAgFw0yNjEyMjUxMDA5MTNaGA8yMTI2MTIw
MTEwMDkxM1owFTETMBEGA1UEAwwKa3ViZXJuZXRlczBZMBMGByqGSM49AgEGCCqG
SM49AwEHA0IABFMQ5cymLu8wKw63NzBDkLJHKVTabIkPjrmuVbE+XcQVOjW3LtEt
wb8m844XFxtKgRw46YocCe1FPIR9zdVmQQqjUzBRMB0GA1UdDgQWBBT8Q1tHHYjy
NGq3A9s/fI+xZeu9rDAfBgNVHSMEGDAWgBT8Q1tHHYjyNGq3A9s/fI+xZeu9rDAP
BgNVHRMBAf8EBTADAQH/MAoGCCqGSM49BAMCA0kAMEYCIQDGmpKC+hK8WIhejIBr
hyQNH1lja8hokMUt1inEjsoz/AIhAKvsDuDfhabyio0mLV0VWrP/YTyqCZSqkM30
vy1IEzkJ
-----END CERTIFICATE-----
`;

/** From `openssl x509 -pubkey -noout | openssl pkey -pubin -outform der | sha256sum`. */
export const pin = "sha256:e63bd9f87e62056fc7b74fe18605968c68acd61882754e0a221968e406953b0b";

export const token = "abcdef.0123456789abcdef";
export const cluster = { name: "demo", endpoint: "https://api.example.com", ca, serviceCIDR: "10.100.0.0/16" };
export const node = {
  labels: { pool: "workers", enabled: "on", "node-role.kubernetes.io/worker": "" },
  taints: [
    { key: "gpu", effect: "NoExecute" },
    { key: "dedicated", value: "yes", effect: "NoSchedule" },
  ],
};

export const render = (type, userData?, more = {}) =>
  renderUserData({ bootstrap: { type }, userData, cluster, node, token, ...more });

export const joinConfiguration = (rest) => `apiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\n${rest}`;

/** Reads a multipart message without the code that wrote it. */
export function partsOf(message) {
  const boundary = /boundary="(.+)"/.exec(message)[1];
  return message
    .split(`\n--${boundary}`)
    .slice(1, -1)
    .map((part) => {
      const gap = part.indexOf("\n\n");
      const [head, body] = [part.slice(0, gap), part.slice(gap + 2)];
      const text = head.includes("base64") ? Buffer.from(body, "base64").toString() : body;
      return { type: /Content-Type: ([^;\n]+)/.exec(head)[1], head, text };
    });
}
