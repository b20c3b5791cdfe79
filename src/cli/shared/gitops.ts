import type { KubeObject } from '../../core/workload/objects.ts';

/** Each tool, with the labels or annotations and the field managers that show that it manages an object. */
const tools: readonly [name: string, marks: RegExp, managers: RegExp][] = [
  ['Argo CD', /^argocd\.argoproj\.io\/(tracking-id|instance)$/, /^argocd-/],
  ['Flux', /^(kustomize|helm)\.toolkit\.fluxcd\.io\/name$/, /^(kustomize|helm)-controller$/],
];

/** The tool whose manifest sets this annotation, and which would so undo another value. */
export function toolThatSets({ metadata }: KubeObject, annotation: string): string | undefined {
  const owners = metadata?.managedFields?.filter(
    ({ fieldsV1 }) => fieldsV1?.['f:metadata']?.['f:annotations']?.[`f:${annotation}`],
  );
  return tools.find(([, , managers]) => owners?.some(({ manager = '' }) => managers.test(manager)))?.[0];
}

/** Says who would undo a write to the object, if anyone. */
export function whoWouldUndo({ metadata }: KubeObject): string | undefined {
  const marks = Object.keys({ ...metadata?.labels, ...metadata?.annotations });
  const managers = metadata?.managedFields?.map(({ manager = '' }) => manager) ?? [];
  const [tool] =
    tools.find(
      ([, mark, manager]) => marks.some((one) => mark.test(one)) || managers.some((one) => manager.test(one)),
    ) ?? [];
  if (tool) return `${tool} manages it, and would undo this at its next sync. Make the same change in Git`;
  const owner = metadata?.ownerReferences?.find(({ controller }) => controller);
  if (owner) return `the ${owner.kind} ${owner.name} owns it, and may undo this. Make the same change there`;
  const release = metadata?.annotations?.['meta.helm.sh/release-name'];
  return (
    release &&
    `the Helm release ${release} has it, and its next upgrade would undo this. Make the same change in its values`
  );
}
