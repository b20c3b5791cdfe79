import { text } from './flag.ts';

export const kubeconfigFlag = text('path', 'default: KUBECONFIG, then in-cluster, then ~/.kube/config');
