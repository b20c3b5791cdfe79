// Each script hands the words so far to `swell __complete`, and offers the lines that come back.
// With none, the shell offers files.

import { UsageError, type Flags, type Invocation } from '../shared/flags/flag.ts';
import { print } from '../shared/output.ts';

const scripts = new Map([
  [
    'bash',
    `_swell() {
  local words
  # Bash cuts words at = and :, so the line is split here.
  read -ra words <<<"\${COMP_LINE:0:COMP_POINT}"
  [[ \${COMP_LINE:COMP_POINT-1:1} == ' ' ]] && words+=('')
  mapfile -t COMPREPLY < <(swell __complete "\${words[@]:1}" 2>/dev/null)
  COMPREPLY=("\${COMPREPLY[@]#*=}")
  [[ \${COMPREPLY[0]} == */ ]] && compopt -o nospace 2>/dev/null
  return 0
}
complete -o default -F _swell swell`,
  ],
  [
    'zsh',
    `#compdef swell
_swell() {
  local -a found
  found=(\${(f)"$(swell __complete "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  (( $#found )) || { _files; return }
  compadd -S '' -- \${(M)found:#*/}
  compadd -- \${found:#*/}
}
compdef _swell swell`,
  ],
  [
    'fish',
    `function __swell
  set -l current (commandline -ct)
  swell __complete (commandline -opc)[2..] "$current" 2>/dev/null | string match -r '.+'
  or __fish_complete_path "$current"
end
complete -c swell -f -a '(__swell)'`,
  ],
]);

export function run({ operands }: Invocation<Flags>): Promise<number> {
  const script = operands.length === 1 ? scripts.get(operands[0]?.toLowerCase() ?? '') : undefined;
  if (script === undefined) throw new UsageError('expected bash, zsh or fish');
  print([script]);
  return Promise.resolve(0);
}
