import { IMAGES } from './images.ts';
import { CNI_PLUGINS } from './requirements.ts';

// These addresses exist only in the node's own network namespace.
export const NODE_ADDRESS = '10.244.0.1';
export const POD_PREFIX = 16;
export const SERVICE_RANGE = '10.96.0.0/22';
export const API_SERVICE_ADDRESS = '10.96.0.1';
export const API_PORT = 6443;
const POD_RANGE = `10.244.0.0/${POD_PREFIX}`;

/** Where the certificates, the tokens and the kubeconfig are, as the node sees it. */
export const CREDENTIALS = '/etc/kubernetes';
const kubeconfig = `${CREDENTIALS}/kubeconfig`;

const containerd = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${IMAGES.pause}"
# A user namespace may not lower an OOM score or load a profile, and may have no hugetlb controller.
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = { bin_dir = "${CNI_PLUGINS}", conf_dir = "/etc/cni/net.d" }
`;

const network = {
  cniVersion: '1.0.0',
  name: 'pods',
  plugins: [
    {
      type: 'bridge',
      bridge: 'pods',
      isGateway: true,
      ipam: { type: 'host-local', subnet: POD_RANGE, routes: [{ dst: SERVICE_RANGE }] },
    },
  ],
};

const kubelet = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  featureGates: { KubeletInUserNamespace: true },
  cgroupDriver: 'cgroupfs',
  oomScoreAdj: 0,
  failSwapOn: false,
  // Mounted files follow their source within this time. The default is a minute.
  syncFrequency: '2s',
  maxPods: 250,
  authentication: { x509: { clientCAFile: `${CREDENTIALS}/ca.crt` }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  // There is no DNS. Naming a server only spares each pod a warning.
  clusterDNS: ['127.0.0.1'],
  resolvConf: '',
  // The disk is the machine's. However full it is, no pod is to be evicted, and no image dropped: none can be pulled.
  evictionHard: { 'memory.available': '0%' },
  imageGCHighThresholdPercent: 100,
  localStorageCapacityIsolation: false,
};

const proxy = {
  apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
  kind: 'KubeProxyConfiguration',
  clientConnection: { kubeconfig },
  clusterCIDR: POD_RANGE,
  // The defaults of all these would change settings of the whole machine, which the node may not do.
  oomScoreAdj: 0,
  conntrack: { maxPerCore: 0, tcpCloseWaitTimeout: '0s', tcpEstablishedTimeout: '0s' },
  iptables: { localhostNodePorts: false },
};

/** By their paths in the node. */
export const files: Record<string, string> = {
  '/etc/passwd': 'root:x:0:0::/tmp:/bin/sh\n',
  '/etc/group': 'root:x:0:\n',
  '/etc/hosts': `127.0.0.1 localhost\n${NODE_ADDRESS} node\n`,
  '/etc/resolv.conf': 'nameserver 127.0.0.1\n',
  '/etc/machine-id': `${'1'.repeat(32)}\n`,
  '/etc/containerd/config.toml': containerd,
  '/etc/cni/net.d/pods.conflist': JSON.stringify(network),
  '/etc/kubelet.json': JSON.stringify(kubelet),
  '/etc/kube-proxy.json': JSON.stringify(proxy),
};

const etcd = 'http://127.0.0.1:2379';
const controller = [`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--secure-port=0', '--kube-api-qps=200'];

/** Kubernetes' programs, with their arguments. */
export const programs = {
  etcd: ['--data-dir=/var/lib/etcd', '--unsafe-no-fsync'],
  'kube-apiserver': [
    `--etcd-servers=${etcd}`,
    `--advertise-address=${NODE_ADDRESS}`,
    `--secure-port=${API_PORT}`,
    `--service-cluster-ip-range=${SERVICE_RANGE}`,
    `--tls-cert-file=${CREDENTIALS}/tls.crt`,
    `--tls-private-key-file=${CREDENTIALS}/tls.key`,
    `--kubelet-client-certificate=${CREDENTIALS}/tls.crt`,
    `--kubelet-client-key=${CREDENTIALS}/tls.key`,
    '--kubelet-preferred-address-types=InternalIP',
    `--token-auth-file=${CREDENTIALS}/tokens.csv`,
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${CREDENTIALS}/tls.crt`,
    `--service-account-signing-key-file=${CREDENTIALS}/tls.key`,
  ],
  'kube-controller-manager': [...controller, '--kube-api-burst=200', `--root-ca-file=${CREDENTIALS}/ca.crt`],
  'kube-scheduler': controller,
  kubelet: [
    '--config=/etc/kubelet.json',
    `--kubeconfig=${kubeconfig}`,
    `--node-ip=${NODE_ADDRESS}`,
    '--container-runtime-endpoint=unix:///run/containerd/containerd.sock',
  ],
  'kube-proxy': ['--config=/etc/kube-proxy.json'],
};
