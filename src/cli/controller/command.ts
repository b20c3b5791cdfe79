import { acceptedFlags, controllerFlags } from './flags.ts';

export const controllerCommand = {
  name: 'swell',
  load: () => import('./run.ts'),
  summary:
    'Restarts Kubernetes workloads when the ConfigMaps and Secrets that they read change.\nWith no command, it runs the controller.',
  flags: { ...controllerFlags, ...acceptedFlags },
  epilogue: `Example:
  swell --kubeconfig ~/.kube/config --namespaces shop --dry-run`,
};
