export const completionCommand = {
  name: 'completion',
  load: () => import('./run.ts'),
  summary: 'Prints the script that completes commands, flags and the names of workloads in a shell.',
  operands: 'bash|zsh|fish',
  flags: {},
  epilogue: `Examples:
  source <(swell completion bash)    # in ~/.bashrc
  source <(swell completion zsh)     # in ~/.zshrc, after compinit
  swell completion fish | source     # in ~/.config/fish/config.fish

kubectl completes \`kubectl swell\` by itself, through kubectl_complete-swell.`,
};
